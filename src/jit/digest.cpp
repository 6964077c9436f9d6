#include "jit/digest.h"

#define XXH_INLINE_ALL
#include <fmt/core.h>
#include <xxhash.h>

namespace fattn {

Digest Digest::of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

Digest Digest::then(std::string_view bytes) const {
  const Digest both[] = {*this, of(bytes)};
  return of({reinterpret_cast<const char*>(both), sizeof both});
}

std::string Digest::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

}  // namespace fattn

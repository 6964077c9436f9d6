#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace fattn {

// XXH3-128. It guards against accidents; who may write the cache is checked apart.
struct Digest {
  uint64_t high = 0, low = 0;

  static Digest of(std::string_view bytes);

  // The digest of what this one covers, then `bytes`. Parts cannot run into each other.
  Digest then(std::string_view bytes) const;

  std::string hex() const;
  auto operator<=>(const Digest&) const = default;
};

}  // namespace fattn

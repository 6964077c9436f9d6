#include "api/tuning.h"

#include <bit>
#include <charconv>

#include "base/error.h"
#include "jit/cache_entry.h"

namespace fattn {
namespace {

std::string tuning_entry(const Descriptor& descriptor, const Target& target) {
  const auto& options = std::get<AttentionOptions>(descriptor.options);
  const Bounds& bounds = options.bounds.value();
  const auto rounded = [](int64_t bound) { return std::bit_ceil(static_cast<uint64_t>(bound)); };
  const uint64_t facts[] = {
      static_cast<uint64_t>(target.compute_units),
      descriptor.dtype,
      descriptor.dtype_of(FATTN_K),
      descriptor.has(FATTN_CU_SEQLENS_Q),
      descriptor.has(FATTN_PAGE_TABLE),
      descriptor.backward,
      descriptor.portable,
      options.causal,
      rounded(options.window_left + 1),
      static_cast<uint64_t>(options.heads),
      static_cast<uint64_t>(options.kv_heads),
      static_cast<uint64_t>(options.head_dim),
      static_cast<uint64_t>(options.value_dim),
      rounded(bounds.sequences),
      rounded(bounds.query_length),
      rounded(bounds.key_length),
  };
  // Another release may number its candidates otherwise.
  const Digest key = Digest::of(fattn_version()).then({reinterpret_cast<const char*>(facts), sizeof facts});
  return entry_name(target.name + "-tuned", key);
}

}  // namespace

std::optional<int> tuned_candidate(const DiskCache& cache, const Descriptor& descriptor,
                                   const Target& target) {
  const auto* options = std::get_if<AttentionOptions>(&descriptor.options);
  if (!options || options->batch_invariant || descriptor.candidate >= 0) return std::nullopt;
  const std::string text = cache.load(tuning_entry(descriptor, target)).value_or("");
  int candidate = -1;
  std::from_chars(text.data(), text.data() + text.size(), candidate);
  return candidate >= 0 ? std::optional(candidate) : std::nullopt;
}

void store_tuned_candidate(const DiskCache& cache, const Descriptor& descriptor, const Target& target,
                           int candidate) {
  const std::string reason = cache.store(tuning_entry(descriptor, target), std::to_string(candidate));
  require(reason.empty(), "cannot store the winner in {}: {}", cache.folder(), reason);
}

}  // namespace fattn

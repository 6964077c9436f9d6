#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <utility>

namespace fattn::sim {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;

constexpr int kMaxLanes = 64;

// What fresh registers, LDS and allocations hold: a NaN as f32, f16 and bf16, and far out of range as an
// index.
constexpr u32 kPoison = 0x7fc17fc1;

// Whatever stops a run: a kernel's mistake, a file that is no code object, an instruction we do not model.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn, gnu::cold]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Fault(fmt::format(format, std::forward<Args>(args)...));
}

// The set bits of a lane mask, lowest first: `for (int lane : Lanes(mask))`.
class Lanes {
 public:
  explicit Lanes(u64 mask) : mask_(mask) {}
  Lanes begin() const { return *this; }
  static Lanes end() { return Lanes(0); }
  int operator*() const { return __builtin_ctzll(mask_); }
  void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const Lanes&) const = default;

 private:
  u64 mask_;
};

constexpr u64 low_bits(u32 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }
constexpr bool bit(u64 mask, int index) { return ((mask >> index) & 1) != 0; }

}  // namespace fattn::sim

// The compiler as a witness: one C++ expression, compiled for this CPU and for each target, must give the
// same bits. With a value for each lane it becomes vector instructions, with one for each workgroup scalar
// ones.

#include <algorithm>
#include <random>

#include "ops/numbers.h"
#include "simulator/support.h"

namespace fattn::sim {
namespace {

#define ON_BOTH_SIDES(...) \
  __VA_ARGS__              \
  constexpr const char* kHelpers = #__VA_ARGS__;

// clang-format off
ON_BOTH_SIDES(
  using f16 = _Float16;
  inline u64 wide(u32 high, u32 low) { return u64(high) << 32 | low; }
  inline u32 fold(u64 x) { return u32(x) * 31 + u32(x >> 32); }
  inline float F(u32 x) { return __builtin_bit_cast(float, x); }
  inline f16 H(u32 x) { return __builtin_bit_cast(f16, u16(x)); }
  inline u32 B(float x) { return x != x ? 1 : __builtin_bit_cast(u32, x); }
  inline u32 B16(f16 x) { return x != x ? 1 : __builtin_bit_cast(u16, x); }
  inline float small(u32 x) { return float(i32(x)) * 0x1p-24f; }
  template <class T> inline T lower(T x, T y) { return x < y ? x : y; }
  template <class T> inline T upper(T x, T y) { return x > y ? x : y; }
)
// clang-format on

struct Expression {
  const char* device;
  u32 (*host)(u32 a, u32 b, u32 c);
};

#define LIKE(device, ...)                                                                       \
  {#device, []([[maybe_unused]] u32 a, [[maybe_unused]] u32 b, [[maybe_unused]] u32 c) -> u32 { \
     return __VA_ARGS__;                                                                        \
   }}
#define SAME(expression) LIKE(expression, expression)

const Expression kExpressions[] = {
    SAME(a + b + c),
    SAME(a - b),
    SAME(a* b + c),
    SAME((a << 3) + b),
    SAME((a + b) << (c & 31)),
    SAME((a ^ b) + c),
    SAME(a / (b | 1)),
    SAME(a % (b >> 20 | 1)),
    SAME(i32(a) / ((i32(b) >> 9 | 2) & -2)),
    SAME(i32(a) % ((i32(b) >> 20 | 2) & -2)),
    SAME((a & 0xffff) / ((b & 0xff) + 1)),
    SAME(a / 7),
    SAME(i32(a) / 48),
    SAME((a & 0xffffff) * (b & 0xffffff) + c),
    SAME((i32(a) >> 16) * (i32(b) >> 17)),
    SAME(fold(u64(a) * b + wide(c, a))),
    SAME(fold(i64(i32(a)) * i32(b) + i32(c))),
    SAME(fold(wide(a, b) + wide(c, a))),
    SAME(fold(wide(a, b) - wide(b, c))),
    SAME(fold(wide(a, b) * wide(c, a))),
    SAME(fold(wide(a, b) / (wide(c >> 20, a) | 1))),
    SAME(fold(i64(wide(a, b)) % ((i64(i32(c)) | 2) & -2))),
    SAME(fold(wide(a, b) << (c & 63))),
    SAME(fold(wide(a, b) >> (c & 63))),
    SAME(fold(i64(wide(a, b)) >> (c & 63))),
    SAME(fold((wide(a, b) << 2) + wide(c, c))),
    SAME(i64(wide(a, b)) < i64(wide(b, c))),
    SAME(wide(a, b) >= wide(a, c)),
    SAME(i64(wide(a, b)) > -1000000),
    SAME(wide(a >> 31, b) < 0x80000001),
    SAME(fold(wide(a, b) + 0xfffffff0)),
    SAME(fold(wide(a, b) - 100000)),
    SAME(i32(a) < -300 ? b : c),
    SAME(a > 0xf000 ? b : c),
    SAME(a * -300),
    SAME(upper(a, b)),
    SAME(lower(i32(a), i32(b))),
    SAME(lower(upper(i32(a), -5), 1000)),
    SAME(lower(lower(a, b), c)),
    SAME(upper(lower(i32(a), i32(b)), i32(c))),
    SAME(a > b ? a - b : 0),
    SAME(i32(a) < 0 ? -a : a),
    SAME((a & b) | (~a & c)),
    SAME((a & ~b) ^ c),
    SAME(a | ~b),
    SAME(a >> 5 & 0x3ff),
    SAME(i32(a << 7) >> 20),
    SAME(a << 5 | b >> 27),
    SAME((a >> 16) | (b & 0xffff0000)),
    SAME((a & 0xff00) | (b >> 24) | (c << 16)),
    SAME(__builtin_bswap32(a)),
    SAME(__builtin_popcount(a) + b),
    SAME(__builtin_clz(a | 1)),
    SAME(__builtin_ctzl(wide(a | 256, b << 30))),
    SAME(u16(u16(a) + u16(b >> 16))),
    SAME(upper(i16(a), i16(b))),
    SAME(i8(a >> 8) * i16(b)),
    SAME(u16(a) < u16(b >> 16)),
    SAME(B(F(a) + F(b))),
    SAME(B(-F(a) * __builtin_fabsf(F(b)))),
    SAME(B(F(a) / F(b))),
    SAME(B(small(a) / small(b))),
    SAME(B(__builtin_fmaf(small(a), small(b), -small(c)))),
    SAME(B(__builtin_fmaf(small(a), 1.25f, small(b)))),
    SAME(B(__builtin_fmaf(small(a), small(b), 3.5f))),
    SAME(B(__builtin_sqrtf(F(a)))),
    SAME(B(__builtin_floorf(small(a)))),
    SAME(B(__builtin_rintf(small(a)))),
    SAME(B(__builtin_ceilf(small(a)))),
    SAME(B(__builtin_copysignf(F(a), F(b)))),
    SAME(B(__builtin_fmaxf(__builtin_fmaxf(small(a), small(b)), small(c)))),
    SAME(B(__builtin_fminf(F(a | 0x400000), 2.0f))),
    SAME(B(__builtin_fminf(__builtin_fmaxf(small(a) * 0.5f, 0.0f), 1.0f))),
    SAME(B(__builtin_ldexpf(small(a), i8(b)))),
    SAME(F(a) < F(b)),
    SAME(!(F(a) >= F(b))),
    SAME(F(a) != F(b)),
    SAME(__builtin_isinf(F(a)) != 0),
    SAME(__builtin_isnormal(F(a)) != 0),
    SAME(B(float(a))),
    SAME(B(float(u8(a >> 16)))),
    SAME(B(float(i64(wide(a, b))))),
    SAME(i32(small(a))),
    SAME(fold(i64(small(a) * 1e12f))),
    SAME(B(float(double(small(a)) / double(i32(b))))),
    SAME(B(float(double(a) * 0.1 + 3.0))),
    SAME(B16(f16(F(a)))),
    SAME(B16(f16(small(a))) | B16(f16(small(b))) << 16),
    SAME(B(float(H(a >> 16)))),
    SAME(B16(f16(H(a) + H(b >> 16)))),
    SAME(B16(f16(H(a) * f16(-4)))),
    SAME(H(a) > H(b)),
    SAME(B(__builtin_fmaf(float(H(a)), float(H(b >> 16)), small(c)))),
    SAME(B(__builtin_fmaf(float(H(a)), 2.0f, -float(H(c))))),
    LIKE(F(a) != F(a) ? 0 : __builtin_bit_cast(u16, __bf16(F(a))), F(a) != F(a) ? 0 : to_bf16(F(a))),
    LIKE(B16((pair(a) * pair(b).yx - pair(c)).y), B16(f16(f16(H(a >> 16) * H(b)) - H(c >> 16)))),
    LIKE(B(sum(floats(a, b) * floats(c, a).yx + 2.0f)),
         B((small(a) * small(a) + 2.0f) + (small(b) * small(c) + 2.0f))),
    LIKE(__builtin_bitreverse32(a), reverse_bits(a)),
};

constexpr const char* kDeviceHelpers = R"(
  inline Vector<f16, 2> pair(u32 x) { return __builtin_bit_cast(Vector<f16, 2>, x); }
  inline Vector<float, 2> floats(u32 x, u32 y) { return {small(x), small(y)}; }
  inline float sum(Vector<float, 2> x) { return x.x + x.y; })";

TEST_CASE("Compiled expressions give what they give on the CPU") {
  const std::string arch = FATTN_EACH_FAMILY;
  const bool uniform = GENERATE(false, true);
  CAPTURE(arch, uniform);
  constexpr u32 kInputs = 512;
  constexpr u32 kCount = std::size(kExpressions);
  std::string body = fmt::format("const u32 i = {}, a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];\n",
                                 uniform ? "group" : "group * 128 + thread");
  for (u32 e = 0; e < kCount; ++e)
    body += fmt::format("out[i * {} + {}] = {};\n", kCount, e, kExpressions[e].device);
  TestKernel kernel(arch, body, std::string(kHelpers) + kDeviceHelpers, kInputs * kCount);

  constexpr u32 kEdges[] = {0,          1,          2,          0x7fffffff, 0x80000000, 0xffffffff,
                            0x7f800000, 0xff800000, 0x3f800000, 0xffff,     0x7c00fc00, 0x3f808000};
  std::mt19937 random;
  std::ranges::generate(kernel.in,
                        [&] { return random() % 4 == 0 ? kEdges[random() % std::size(kEdges)] : random(); });
  REQUIRE(kernel.run(uniform ? kInputs : kInputs / 128, uniform ? 1 : 128) == "");

  for (u32 e = 0; e < kCount; ++e) {
    std::string mismatch;
    for (u32 i = 0; i < kInputs && mismatch.empty(); ++i) {
      const u32* x = &kernel.in[3 * i];
      const u32 found = kernel.out[i * kCount + e], expected = kExpressions[e].host(x[0], x[1], x[2]);
      if (found != expected)
        mismatch = fmt::format("{} of {:#x}, {:#x}, {:#x} is {:#x}, not {:#x}", kExpressions[e].device, x[0],
                               x[1], x[2], found, expected);
    }
    CHECK(mismatch == "");
  }
}

TEST_CASE("The compiler's wave scans and shuffles give what they should") {
  // LLVM turns an atomic with one address into a scan across the wave and a single atomic.
  TestKernel kernel(FATTN_EACH_FAMILY, R"(
      if (thread % 3 != 0) out[thread] = __hip_atomic_fetch_add(in, thread, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
      out[64 + thread] = __builtin_amdgcn_ds_bpermute(4 * (thread ^ 5), thread);
      out[128 + thread] = __builtin_amdgcn_ds_swizzle(thread, 16 << 10 | 31);
      out[192 + thread] = __builtin_amdgcn_update_dpp(99u, thread, 0x112 /* row_shr:2 */, 15, 15, false);
      out[256 + thread] = __builtin_amdgcn_mov_dpp(thread, 0xb1 /* quad_perm:[1,0,3,2] */, 15, 15, true);)");
  REQUIRE(kernel.run(1, kernel.lanes()) == "");
  std::vector<u32> found, expected;
  u32 sum = 0;
  for (u32 lane = 0; lane < kernel.lanes(); ++lane) {
    for (u32 row = 0; row < 5; ++row) found.push_back(kernel.out[64 * row + lane]);
    expected.insert(expected.end(), {lane % 3 != 0 ? sum : kPoison, lane ^ 5, lane ^ 16,
                                     lane % 16 >= 2 ? lane - 2 : 99, lane ^ 1});
    if (lane % 3 != 0) sum += lane;
  }
  CHECK(found == expected);
  CHECK(kernel.in[0] == sum);
}

}  // namespace
}  // namespace fattn::sim

// MFMA and WMMA with f32 accumulators: D = A B + C, all square.
//
// Lanes form groups of N, the matrix's size. Within a group a lane holds one row of A and one column of B,
// and the groups share out the values of k in the same way for both; the order of a sum is free, so which k
// is where does not matter. A lane holds one column of D, and `row_of` says which row each group has in each
// register.

#include <cstdio>
#include <cstring>

#include "machine/workgroup.h"
#include "ops/binding.h"
#include "ops/numbers.h"

namespace fattn::sim {
namespace {

enum class Element : u8 { kF32, kF16, kBf16, kFp8, kBf8 };
enum class Layout : u8 { kMfma32, kMfma16, kWmma11, kWmma12 };

const Table<Element> kElements{{"f32", Element::kF32},
                               {"f16", Element::kF16},
                               {"bf16", Element::kBf16},
                               {"fp8", Element::kFp8},
                               {"bf8", Element::kBf8}};

constexpr int row_of(Layout layout, int reg, int group) {
  if (layout == Layout::kWmma11) return 2 * reg + group;
  if (layout == Layout::kWmma12) return 8 * group + reg;
  return reg / 4 * 8 + 4 * group + reg % 4;
}

// The lanes that hold distinct parts of A and B.
constexpr int source_lanes(Layout layout) {
  return layout == Layout::kWmma11 ? 16 : layout == Layout::kWmma12 ? 32 : 64;
}

int width_of(Element element) { return element == Element::kF32 ? 32 : element <= Element::kBf16 ? 16 : 8; }

struct Factor {
  Operand operand;
  Element element;
};

struct Multiply {
  Operand d, c;
  Factor a, b;
  int per_lane;  // elements of A, and of B
  bool fnuz;
  bool flushes;  // gfx90a has no subnormals here
};

constexpr int kMostPerLane = 16;

// Element e of each of the first `kLanes` lanes becomes the float in out[e].
template <int kLanes>
void unpack(Wave& wave, const Multiply& multiply, const Factor& factor, Row* __restrict out) {
  const Row* __restrict in = wave.rows(factor.operand.reg);
  const int count = multiply.per_lane;
  if (factor.element == Element::kF32) {
    std::copy_n(in, count, out);
  } else if (factor.element == Element::kF16) {
    for (int e = 0; e < count; ++e) widen_f16(in[e / 2].lane, out[e].lane, kLanes, e % 2 * 16);
  } else if (factor.element == Element::kBf16) {
    for (int reg = 0; reg < count / 2; ++reg) {
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; i += 8) {
        const auto pairs = _mm256_load_si256(reinterpret_cast<const __m256i*>(in[reg].lane + i));
        *reinterpret_cast<__m256i*>(out[2 * reg].lane + i) = _mm256_slli_epi32(pairs, 16);
        *reinterpret_cast<__m256i*>(out[2 * reg + 1].lane + i) = pairs & _mm256_set1_epi32(-0x10000);
      }
    }
  } else {
    const Float8 float8{factor.element == Element::kBf8, multiply.fnuz};
    for (int e = 0; e < count; ++e) {
      for (int i = 0; i < kLanes; ++i)
        out[e].lane[i] = bits_of(float8.decode(in[e / 4].lane[i] >> (e % 4 * 8)));
    }
  }
  const u32 smallest_normal = bits_of(factor.element == Element::kF16 ? 0x1p-14F : 0x1p-126F);
  for (Row& row : std::span(out, multiply.flushes ? count : 0)) {
    for (u32& lane : row.lane) lane &= (lane & 0x7fffffff) < smallest_normal ? 0x80000000 : ~0U;
  }
}

// gfx11 wants both halves of the wave to hold the same A and B. What it computes otherwise is not documented.
void require_duplicates(Wave& wave, const Operand& operand) {
  for (int reg = operand.reg; reg < operand.reg + operand.count; ++reg) {
    if (std::memcmp(wave.vgpr(reg), wave.vgpr(reg) + 16, 16 * sizeof(u32)) != 0) {
      fail("WMMA operand {} differs between lanes 0-15 and 16-31", register_name(reg));
    }
  }
}

float* floats(Row& row) { return reinterpret_cast<float*>(row.lane); }

// Takes 64 values of D at a time, which fill eight SIMD registers.
template <Layout kLayout>
void accumulate(Row* a, Row* b, int per_lane, Row* d) {
  constexpr int kSize = kLayout == Layout::kMfma32 ? 32 : 16;
  constexpr int kLanes = kLayout <= Layout::kMfma16 ? 64 : 32;

  constexpr int kSourceLanes = source_lanes(kLayout);
  constexpr int kRegs = kSize * kSize / kLanes;
#pragma GCC unroll 4
  for (int first = 0; first < kRegs; first += 64 / kLanes) {
    __m256 sums[8];
#pragma GCC unroll 8
    for (int v = 0; v < 8; ++v) sums[v] = _mm256_load_ps(floats(d[first + 8 * v / kLanes]) + 8 * v % kLanes);
    for (int e = 0; e < per_lane; ++e) {
#pragma GCC unroll 4
      for (int group = 0; group < kSourceLanes; group += kSize) {
#pragma GCC unroll 8
        for (int v = 0; v < 8; ++v) {
          const int row = row_of(kLayout, first + 8 * v / kLanes, 8 * v % kLanes / kSize);
          sums[v] = _mm256_fmadd_ps(_mm256_set1_ps(floats(a[e])[group + row]),
                                    _mm256_load_ps(floats(b[e]) + group + 8 * v % kSize), sums[v]);
        }
      }
    }
#pragma GCC unroll 8
    for (int v = 0; v < 8; ++v) _mm256_store_ps(floats(d[first + 8 * v / kLanes]) + 8 * v % kLanes, sums[v]);
  }
}

void flush_rows(std::span<Row> rows) {
  for (Row& row : rows) {
    for (u32& lane : row.lane) lane = bits_of(flush(as_float(lane)));
  }
}

template <Layout kLayout>
void execute(Wave& wave, const Multiply& multiply) {
  if (kLayout >= Layout::kWmma11 && wave.group->checks.operands) {
    if (wave.exec() != wave.all) fail("WMMA needs every lane, but only {:#x} are active", wave.exec());
    if (kLayout == Layout::kWmma11) {
      require_duplicates(wave, multiply.a.operand);
      require_duplicates(wave, multiply.b.operand);
    }
  }
  Row a[kMostPerLane];
  Row b[kMostPerLane];
  unpack<source_lanes(kLayout)>(wave, multiply, multiply.a, a);
  unpack<source_lanes(kLayout)>(wave, multiply, multiply.b, b);
  const std::span d(wave.rows(multiply.d.reg), multiply.d.count);
  if (multiply.c.kind != Operand::kVector) {
    for (Row& row : d) std::fill_n(row.lane, kMaxLanes, static_cast<u32>(multiply.c.bits));
  } else if (multiply.c.reg != multiply.d.reg) {
    std::memmove(d.data(), wave.rows(multiply.c.reg), d.size_bytes());
  }
  if (multiply.flushes) flush_rows(d);
  accumulate<kLayout>(a, b, multiply.per_lane, d.data());
  if (multiply.flushes) flush_rows(d);
}

constexpr void (*kExecutors[])(Wave&, const Multiply&) = {execute<Layout::kMfma32>, execute<Layout::kMfma16>,
                                                          execute<Layout::kWmma11>, execute<Layout::kWmma12>};

}  // namespace

bool bind_matrix(Binding& binding) {
  // 32x32x8f16, 32x32x8_bf16, 16x16x16bf16_1k or 16x16x32_fp8_bf8 follows.
  std::string_view name = binding.mnemonic;
  const bool wmma = strip_prefix(name, "v_wmma_f32_");
  if (!wmma && !strip_prefix(name, "v_mfma_f32_")) return false;
  int m = 0;
  int n = 0;
  int k = 0;
  int length = 0;
  if (std::sscanf(name.data(), "%2dx%2dx%3d%n", &m, &n, &k, &length) != 3)
    return false;  // NOLINT(cert-err34-c)
  name.remove_prefix(length);
  strip_prefix(name, "_");
  strip_suffix(name, "_1k");
  const Element* a = kElements.find(name.substr(0, name.find('_')));
  const Element* b = kElements.find(name.substr(name.find('_') + 1));
  if (a == nullptr || b == nullptr || m < 16 || binding.lanes != (wmma ? 32 : 64)) return false;

  const Family family = binding.target.family;
  const Layout layout = !wmma                      ? (m == 32 ? Layout::kMfma32 : Layout::kMfma16)
                        : family == Family::kRdna3 ? Layout::kWmma11
                                                   : Layout::kWmma12;
  Multiply multiply{.d = binding.writes(0),
                    .c = binding.reads(3),
                    .a = {binding.reads(1), *a},
                    .b = {binding.reads(2), *b},
                    .per_lane = layout == Layout::kWmma11 ? k : m * k / binding.lanes,
                    .fnuz = binding.target.fnuz_fp8(),
                    .flushes = family == Family::kCdna2 && *a != Element::kF32};
  if (multiply.d.count * binding.lanes != m * n) fail("several blocks in one instruction are not modelled");
  if (multiply.a.operand.kind != Operand::kVector || multiply.b.operand.kind != Operand::kVector) {
    fail("a constant factor is not modelled");
  }
  if (multiply.c.kind == Operand::kReal)
    multiply.c.bits = bits_of(static_cast<float>(std::bit_cast<double>(multiply.c.bits)));

  binding.out.unit = Unit::kMatrix;
  binding.out.matrix = {static_cast<u8>(m), static_cast<u8>(n), static_cast<u8>(k),
                        static_cast<u8>(width_of(*a))};
  binding.out.execute = [multiply, execute = kExecutors[static_cast<int>(layout)]](Wave& wave) {
    execute(wave, multiply);
  };
  return true;
}

}  // namespace fattn::sim

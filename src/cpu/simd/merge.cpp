#include "cpu/merge.h"

#include "cpu/simd/rows.h"

namespace fattn::cpu {
namespace {

constexpr int kBlock = 256;

// Returns the joint LSE.
float merge_block(const MergeParams& p, fattn_dtype parts_type, fattn_dtype out_type, const MergePlace& at,
                  int channel) {
  const int count = lesser(kBlock, p.value_dim - channel);
  const float largest = largest_lse(p, at);
  float values[kBlock], row[kBlock];
  for (int i = 0; i < count; ++i) values[i] = 0;
  float sum = 0;
  for (int part = 0; part < p.parts; ++part) {
    const float lse = at.lse_of(p, part);
    if (is_empty_part(lse)) continue;
    const float weight = part_weight(lse, largest);
    sum += weight;
    load_row(row, p.out_parts.address(part, at.batch, at.row, at.head, channel), p.out_parts.strides[4],
             count, parts_type);
    for (int i = 0; i < count; ++i) values[i] += weight * row[i];
  }
  const Normalizer normalizer = Normalizer::of(sum, largest);
  for (int i = 0; i < count; ++i) values[i] *= normalizer.factor;
  store_row(p.out.address(at.batch, at.row, at.head, channel), p.out.strides[kChannelAxis], values, count,
            out_type);
  return normalizer.lse;
}

}  // namespace

template <>
void merge_heads<Isa::FATTN_ISA>(const MergeParams& p, fattn_dtype parts_type, fattn_dtype out_type,
                                 i64 begin, i64 end) {
  for (i64 index = begin; index < end; ++index) {
    const MergePlace at = MergePlace::of(p, static_cast<u32>(index));
    float lse = 0;
    for (int channel = 0; channel < p.value_dim; channel += kBlock) {
      lse = merge_block(p, parts_type, out_type, at, channel);
    }
    if (p.lse) p.lse.at<float>(at.batch, at.row, at.head) = lse;
  }
}

}  // namespace fattn::cpu

#include "cpu/rotary.h"

#include "cpu/simd/rows.h"

namespace fattn::cpu {
namespace {

constexpr int kBlockPairs = 128;

// `values` holds the two runs of pair_runs, one after the other.
void turn_block(float* __restrict values, const float* cos, const float* sin, int count, bool interleaved) {
  if (interleaved) {
    for (i64 i = 0; i < count; ++i) turn_pair(values[2 * i], values[2 * i + 1], cos[i], sin[i]);
  } else {
    for (int i = 0; i < count; ++i) turn_pair(values[i], values[count + i], cos[i], sin[i]);
  }
}

// Moves up to kBlockPairs pairs of every head: either all turn, or none does.
void move_block(const TokenMove& move, const MoveTypes& types, int pair, int count) {
  float values[2 * kBlockPairs], cos[kBlockPairs], sin[kBlockPairs];
  const bool turns = pair < move.pairs;
  if (turns) {
    load_row(cos, move.cos.address(pair), move.cos.strides[0], count, types.table);
    load_row(sin, move.sin.address(pair), move.sin.strides[0], count, types.table);
    for (int i = 0; i < count; ++i) sin[i] *= move.direction;
  }
  const PairRuns at = pair_runs(types.interleaved, move.pairs, pair, count);
  const int second_count = lesser(count, move.channels - at.second);
  const bool adjacent = at.second == at.first + count;
  const int first_count = adjacent ? count + second_count : count;
  const i64 from_stride = move.from.strides[1], to_stride = move.to.strides[1];
  for (int head = 0; head < move.heads; ++head) {
    load_row(values, move.from.address(head, at.first), from_stride, first_count, types.from);
    if (!adjacent)
      load_row(values + count, move.from.address(head, at.second), from_stride, count, types.from);
    if (turns) turn_block(values, cos, sin, count, types.interleaved);
    if (move.descales) {
      const float descale = move.descales.at<float>(head);
      for (int i = 0; i < count + second_count; ++i) values[i] /= descale;
    }
    store_row(move.to.address(head, at.first), to_stride, values, first_count, types.to);
    if (!adjacent) store_row(move.to.address(head, at.second), to_stride, values + count, count, types.to);
  }
}

}  // namespace

template <>
void move_token<Isa::FATTN_ISA>(const TokenMove& move, const MoveTypes& types) {
  const int all_pairs = divide_up(move.channels, 2);
  for (int pair = 0; pair < all_pairs;) {
    const int count = lesser(kBlockPairs, (pair < move.pairs ? move.pairs : all_pairs) - pair);
    move_block(move, types, pair, count);
    pair += count;
  }
}

}  // namespace fattn::cpu

#pragma once

#include "kernels/attention/sequence.h"

// Rotary and the cache append are one job: move a token's heads from one tensor to another, turning their
// leading pairs on the way. This file says where a token comes from, where it goes and how a pair turns.

namespace fattn {

struct TokenMove {
  View<2> from, to;  // (head, channel)
  View<1> cos, sin;  // (pair), at the token's position
  int heads, channels;
  int pairs;         // channels from 2 * pairs on pass through
  float direction;   // multiplies the sines
  View<1> descales;  // (head): divides what is stored; may be absent
};

FATTN_INLINE void turn_pair(float& a, float& b, float cos, float sin) {
  const float turned_a = a * cos - b * sin;
  b = a * sin + b * cos;
  a = turned_a;
}

// The two runs of `width` channels that hold the `width` pairs from `pair` on.
struct PairRuns {
  int first, second;
};

FATTN_INLINE PairRuns pair_runs(bool interleaved, int pairs, int pair, int width) {
  if (interleaved || pair >= pairs) return {2 * pair, 2 * pair + width};
  return {pair, pairs + pair};
}

// Tokens are counted over all sequences, so that a long one is shared out like many short ones.
FATTN_INLINE i64 count_tokens(const SequenceLayout& layout, int sequences) {
  if (layout.starts) return sequences > 0 ? layout.rows : 0;
  return i64{layout.rows} * sequences;
}

struct Token {
  int sequence;
  int row;       // in its tensor
  int position;  // in its sequence; negative for a row of no sequence
};

FATTN_INLINE Token locate_token(const SequenceLayout& layout, int sequences, int token) {
  if (!layout.starts) {
    const int sequence = static_cast<int>(static_cast<u32>(token) / static_cast<u32>(layout.rows));
    const int row = token - sequence * layout.rows;
    return {sequence, row, row};
  }
  int sequence = 0;
  for (int count = sequences; count > 1; count -= count / 2) {
    if (layout.starts.at<int>(sequence + count / 2) <= token) sequence += count / 2;
  }
  const Slot slot = read_slot(layout, sequence);
  return {sequence, token, token < slot.start + slot.rows ? token - slot.start : -1};
}

FATTN_INLINE View<2> heads_at(const HeadView& tensor, int batch, int row) {
  return {tensor.address(batch, row), {tensor.strides[kHeadAxis], tensor.strides[kChannelAxis]}};
}

FATTN_INLINE View<1> table_row(const View<2>& table, int position) {
  return {table.address(position), {table.strides[1]}};
}

// How a kernel shares tokens out. A unit is two runs of one head.
struct TokenTiling {
  int tokens;
  int tokens_per_sweep;  // of the whole grid
  int thread_shift;      // log2 of the threads that share a token
  int width;             // of a run: the widest that the addresses and sizes of this call allow
  Divisor units;         // of a head
};

template <class Params, int Parts>
struct Tiled {
  Params params;
  TokenTiling tilings[Parts];
};

// Rotary as an operation of its own.
struct RotaryParams {
  HeadView x, out;
  View<2> cos, sin;  // (position, pair)
  View<1> offsets;
  SequenceLayout layout;
  int sequences, heads, channels, pairs;
  int positions;  // rows of the tables, at least 1
  float direction;
};

// False if the token is not to be touched.
FATTN_INLINE bool find_move(const RotaryParams& p, int index, TokenMove& move) {
  const Token token = locate_token(p.layout, p.sequences, index);
  if (token.position < 0) return false;
  const i64 wanted = i64{token.position} + (p.offsets ? p.offsets.at<int>(token.sequence) : 0);
  const bool in_tables = wanted >= 0 && wanted < p.positions;
  const int position = in_tables ? static_cast<int>(wanted) : 0;
  move = {heads_at(p.x, token.sequence, token.row),
          heads_at(p.out, token.sequence, token.row),
          table_row(p.cos, position),
          table_row(p.sin, position),
          p.heads,
          p.channels,
          p.pairs,
          in_tables ? p.direction : not_a_number(),
          {}};
  return true;
}

}  // namespace fattn

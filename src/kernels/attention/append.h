#pragma once

#include "kernels/rotary/token.h"

// Where the cache append takes each token.

namespace fattn {

enum AppendPart { kNewKeys, kNewValues, kRotatedQueries };

namespace detail {

FATTN_INLINE bool find_query_move(const AppendParams& p, int index, TokenMove& move) {
  const AttentionParams& a = p.attention;
  const Token token = locate_token(a.queries, a.sequences, index);
  const Sequence s = read_sequence(a, token.sequence);
  if (token.position < 0 || token.position >= s.query_length) return false;
  const int position = s.rotary_base + (a.cache.rotary_queries_advance ? token.position : 0);
  move = {heads_at(a.q, s.index, token.row),
          heads_at(p.rotated_q, s.index, token.row),
          table_row(p.cos, position),
          table_row(p.sin, position),
          a.heads,
          a.head_dim,
          a.cache.rotary_pairs,
          1,
          {}};
  return true;
}

template <AppendPart Part>
FATTN_INLINE bool find_cache_move(const AppendParams& p, int index, TokenMove& move) {
  constexpr bool kKeys = Part == kNewKeys;
  const AttentionParams& a = p.attention;
  const Token token = locate_token(a.cache.appended, a.sequences, index);
  const Sequence s = read_sequence(a, token.sequence);
  if (token.position < 0 || !s.valid) return false;
  KeyPlace place;
  if (!locate_key(a.cache, s, s.key_length - s.appended.rows + token.position, place)) return false;
  const View<2>& descales = kKeys ? a.key_descale : a.value_descale;
  move = {heads_at(kKeys ? p.new_k : p.new_v, s.index, token.row),
          heads_at(kKeys ? a.k : a.v, place.batch, place.row),
          table_row(p.cos, s.rotary_base + token.position),
          table_row(p.sin, s.rotary_base + token.position),
          a.kv_heads,
          kKeys ? a.head_dim : a.value_dim,
          kKeys ? a.cache.rotary_pairs : 0,
          1,
          table_row(descales, s.index)};
  return true;
}

}  // namespace detail

// False for a token of no sequence, of an invalid one, or on a page outside the pool.
template <AppendPart Part>
FATTN_INLINE bool find_move(const AppendParams& p, int index, TokenMove& move) {
  if constexpr (Part == kRotatedQueries) {
    return detail::find_query_move(p, index, move);
  } else {
    return detail::find_cache_move<Part>(p, index, move);
  }
}

}  // namespace fattn

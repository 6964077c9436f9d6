#pragma once

#include "kernels/attention/sequence.h"

// Which keys a query sees under the lengths, causality, the window and chunks. The answer is always one
// range, and both its ends move forward with the query.

namespace fattn {

struct Range {
  int begin, end;  // begin <= end

  FATTN_INLINE int size() const { return end - begin; }
  FATTN_INLINE bool contains(int x) const { return static_cast<u32>(x - begin) < static_cast<u32>(size()); }
  FATTN_INLINE bool covers(int first, int count) const { return begin <= first && first + count <= end; }
  FATTN_INLINE bool meets(int first, int count) const {
    return greater(begin, first) < lesser(end, first + count);
  }
};

FATTN_INLINE Range clipped(int begin, int end, Range to) {
  begin = clamp(begin, to.begin, to.end);
  return {begin, clamp(end, begin, to.end)};
}

// The key position at which a query stands. It is negative for the first queries of a sequence with fewer
// keys.
FATTN_INLINE int query_position(const MaskShape& shape, const Sequence& s, int query) {
  return shape.top_left ? query : query + s.key_length - s.query_length;
}

// Narrows `range` to the chunk of `position`.
FATTN_INLINE Range within_chunk(const MaskShape& shape, int position, Range range) {
  if (shape.chunk.value == 0) return range;
  if (position < 0) return {range.begin, range.begin};
  const int first = position - shape.chunk.remainder(position);
  return clipped(first, first + shape.chunk.value, range);
}

FATTN_INLINE Range visible_keys(const MaskShape& shape, const Sequence& s, int query) {
  const int position = query_position(shape, s, query);
  return within_chunk(shape, position,
                      clipped(position - shape.left, position + shape.right + 1, {0, s.key_length}));
}

// The queries that see `key`.
FATTN_INLINE Range seeing_queries(const MaskShape& shape, const Sequence& s, int key) {
  const Range positions = within_chunk(shape, key, {key - shape.right, key + shape.left + 1});
  const int first = query_position(shape, s, 0);
  return clipped(positions.begin - first, positions.end - first, {0, s.query_length});
}

// The keys of a run of queries: blocks outside `some` are skipped, and blocks inside `all` need no mask.
struct KeySpan {
  Range some;
  Range all;  // its begin may lie past its end
};

FATTN_INLINE KeySpan key_span(const MaskShape& shape, const Sequence& s, Range queries) {
  queries = clipped(queries.begin, queries.end, {0, s.query_length});
  if (queries.size() == 0) return {};
  const Range first = visible_keys(shape, s, queries.begin);
  const Range last = visible_keys(shape, s, queries.end - 1);
  return {{first.begin, last.end}, {last.begin, first.end}};
}

// The keys that some query of the sequence sees.
FATTN_INLINE Range needed_keys(const MaskShape& shape, const Sequence& s) {
  if (s.query_length == 0) return {};
  if (shape.left == kUnbounded && shape.chunk.value == 0 && !shape.top_left) return {0, s.key_length};
  return key_span(shape, s, {0, s.query_length}).some;
}

// Whether the pages of `keys` are all in the pool. Several threads may share the table's entries.
FATTN_INLINE bool pages_valid(const AttentionParams& p, const Sequence& s, Range keys, int thread,
                              int threads) {
  if (keys.size() == 0) return true;
  const Divisor& size = p.cache.page_size;
  const int last = size.quotient(s.key_start + keys.end - 1);
  bool valid = true;
  constexpr int kInFlight = 4;
  FATTN_KEEP_LOOP
  for (int entry = size.quotient(s.key_start + keys.begin) + thread; entry <= last;
       entry += kInFlight * threads) {
    u32 largest = 0;
    FATTN_UNROLL
    for (int i = 0; i < kInFlight; ++i)
      largest = greater(largest, p.cache.page_table.at<u32>(s.key_batch, lesser(entry + i * threads, last)));
    valid &= is_page(p.cache, largest);
  }
  return valid;
}

}  // namespace fattn

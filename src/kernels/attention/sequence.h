#pragma once

#include "kernels/attention/params.h"

// Reads one sequence's offsets and lengths from device memory. Whatever that memory holds, every row that the
// result names lies inside its tensor.

namespace fattn {

// The rows of a tensor that belong to one sequence.
struct Slot {
  int start, rows;
};

FATTN_INLINE Slot read_slot(const SequenceLayout& layout, int index) {
  if (!layout.starts) return {0, layout.rows};
  const int start = clamp(layout.starts.read<int>(index), 0, layout.rows);
  return {start, clamp(layout.starts.read<int>(index + 1), start, layout.rows) - start};
}

struct Sequence {
  int index;
  bool valid;  // if not, both lengths are 0 and the whole query slot gets NaN

  Slot query_slot;
  int query_length;

  int key_batch;      // row of K and V, or of the page table
  int key_start;      // key j is row key_start + j there
  int key_length;     // with the appended keys, without the left pad
  int segment_start;  // key j's segment id is in column segment_start + j

  Slot appended;  // rows of the new keys, which become the last keys of the sequence
  int rotary_base;
};

FATTN_INLINE Sequence read_sequence(const AttentionParams& p, int index) {
  const CacheLayout& cache = p.cache;
  Sequence s{};
  s.index = index;
  s.query_slot = read_slot(p.queries, index);

  const Slot key_slot = read_slot(p.keys, index);

  const int queries = p.queries.used ? p.queries.used.read<int>(index) : s.query_slot.rows;
  const int stored = p.keys.used ? p.keys.used.read<int>(index) : key_slot.rows;
  int leftpad = 0, batch = index;
  s.valid = true;
  if (cache.edits) {
    s.appended = read_slot(cache.appended, index);
    if (cache.leftpad) leftpad = cache.leftpad.read<int>(index);
    if (cache.batch_index) batch = cache.batch_index.read<int>(index);
    s.rotary_base = cache.rotary_offsets ? cache.rotary_offsets.read<int>(index) : stored;
    const int turned =
        greater(s.appended.rows, cache.rotary_queries_advance ? queries : clamp(queries, 0, 1));
    s.valid =
        leftpad >= 0 && batch >= 0 && batch < cache.batch_rows &&
        (cache.rotary_pairs == 0 || (s.rotary_base >= 0 && s.rotary_base <= cache.rotary_positions - turned));
  }
  s.valid = s.valid && queries >= 0 && queries <= lesser(s.query_slot.rows, p.queries.max_length) &&
            leftpad <= stored && stored <= key_slot.rows - s.appended.rows &&
            stored - leftpad + s.appended.rows <= p.keys.max_length;
  if (!s.valid) return s;

  s.query_length = queries;
  s.key_batch = batch;
  s.key_start = key_slot.start + leftpad;
  s.key_length = stored - leftpad + s.appended.rows;
  s.segment_start = p.keys.starts ? s.key_start : 0;
  return s;
}

// The first two indices of a key's row in K and V.
struct KeyPlace {
  int batch, row;
};

FATTN_INLINE int read_page_id(const CacheLayout& cache, const Sequence& s, int key) {
  return cache.page_table.at<int>(s.key_batch, cache.page_size.quotient(s.key_start + key));
}

FATTN_INLINE bool is_page(const CacheLayout& cache, int page) {
  return static_cast<u32>(page) < static_cast<u32>(cache.pages);
}

FATTN_INLINE KeyPlace place_in_page(const CacheLayout& cache, const Sequence& s, int key, int page) {
  return {page, cache.page_size.remainder(s.key_start + key)};
}

// False if the key's page id is outside the pool.
FATTN_INLINE bool locate_key(const CacheLayout& cache, const Sequence& s, int key, KeyPlace& place) {
  if (!cache.page_table) {
    place = {s.key_batch, s.key_start + key};
    return true;
  }
  place = place_in_page(cache, s, key, read_page_id(cache, s, key));
  return is_page(cache, place.batch);
}

}  // namespace fattn

#pragma once

#include "kernels/arch/wave.h"
#include "kernels/attention/launch.h"
#include "kernels/attention/mask.h"

// From an item number to a tile of rows, with no table and no launch to build one.

namespace fattn {

FATTN_INLINE int item_index() { return workgroup_z() * kGridWidth + workgroup_x(); }

struct TilePlace {
  int sequence, unit, tile;
};

// Sequence b of a packed batch owns the tile numbers from floor(start * pack / TileRows) + b: enough for all
// its rows, and at most one to spare. The wave searches for the owner together.
template <int TileRows>
FATTN_INLINE int first_tile_of(const SequenceLayout& layout, int pack, int sequence) {
  return static_cast<int>(static_cast<u64>(clamp(layout.starts.read<int>(sequence), 0, layout.rows)) * pack /
                          TileRows) +
         sequence;
}

template <int TileRows>
FATTN_INLINE int owner_of_tile(const SequenceLayout& layout, int pack, int sequences, int tile) {
  int first = 0;
  for (int count = sequences; count > 1;) {
    const int step = divide_up<u32>(count, kLanes);
    const int probe = lane_index() * step;
    const bool reached = first_tile_of<TileRows>(layout, pack, first + lesser(probe, count - 1)) <= tile;
    const int skipped = greater(count_lanes(reached && probe < count) - 1, 0) * step;
    first += skipped;
    count = lesser(step, count - skipped);
  }
  return first;
}

template <int TileRows>
FATTN_INLINE u32 count_tiles(const SequenceLayout& layout, int pack, int sequence) {
  return divide_up<u64>(static_cast<u64>(read_slot(layout, sequence).rows) * pack, TileRows);
}

// The same search with the tiles of longer sequences numbered first, and all spare numbers last. -1 for
// those.
template <int TileRows>
FATTN_INLINE int owner_by_length(const SequenceLayout& layout, int pack, int sequences, int tile,
                                 int& first_tile) {
  const int lane = lane_index();
  const u32 own = count_tiles<TileRows>(layout, pack, lesser(lane, sequences - 1));
  u32 before = 0;
  for (int other = 0; other < sequences; ++other) {
    const u32 tiles = from_lane(own, other);
    before += tiles + (other < lane) > own ? tiles : 0;
  }
  const int owner = first_lane_with(lane < sequences && tile - before < own);
  first_tile = from_lane(before, greater(owner, 0));
  return owner;
}

// Within a section the last tiles go first: under a causal mask they take longest. False for a spare item.
template <int TileRows>
FATTN_INLINE bool place_item(const SequenceLayout& layout, const Tiling& tiling, int sequences, int item,
                             TilePlace& place) {
  if (item >= tiling.items) return false;
  int first_sequence = 0;
  u32 units = tiling.units.value * sequences;
  if (layout.starts) {
    const int pack = tiling.pack.value, tile = tiling.units.quotient(item);
    int first_tile = 0;
    if (tiling.longest_first) {
      first_sequence = owner_by_length<TileRows>(layout, pack, sequences, tile, first_tile);
      if (first_sequence < 0) return false;
    } else {
      first_sequence = owner_of_tile<TileRows>(layout, pack, sequences, tile);
      first_tile = uniform(first_tile_of<TileRows>(layout, pack, first_sequence));
    }
    units = tiling.units.value;
    item -= first_tile * units;
  }
  const u32 tiles = count_tiles<TileRows>(layout, tiling.pack.value, first_sequence);
  if (item < 0 || item >= tiles * units) return false;

  const u32 section = lesser<u32>(tiling.section, units);
  const u32 first_unit = item / (section * tiles) * section;
  const u32 width = lesser(section, units - first_unit);
  const u32 within = item - first_unit * tiles;
  const int unit = uniform(first_unit + within % width);
  place = {first_sequence + tiling.units.quotient(unit), tiling.units.remainder(unit),
           uniform(tiles - 1 - within / width)};
  return true;
}

struct QueryRow {
  int query, head;
};

// Rows of one unit against a range of keys.
struct Work {
  Sequence sequence;
  int first_head, kv_head;
  int first_row;
  Range keys;
  int part_slot;  // where the result goes if other workers have more keys; else -1

  FATTN_INLINE static Work of(const AttentionParams& p, const Tiling& tiling, const Sequence& sequence,
                              int unit, int first_row) {
    const int first_head = unit * tiling.pack.value;
    return {sequence, first_head, p.group.quotient(first_head), first_row, {0, 0}, -1};
  }

  // Rows count from first_row.
  FATTN_INLINE QueryRow row(const Tiling& tiling, int row) const {
    return {tiling.pack.quotient(first_row + row), first_head + tiling.pack.remainder(first_row + row)};
  }

  // The same, or for a row past the sequence's end, a row that is safe to read.
  FATTN_INLINE QueryRow readable_row(const Tiling& tiling, int index) const {
    const QueryRow found = row(tiling, index);
    return {lesser(found.query, greater(sequence.query_length - 1, 0)), found.head};
  }

  FATTN_INLINE KeySpan span(const AttentionParams& p, const Tiling& tiling, int first, int rows) const {
    return key_span(p.shape, sequence, {row(tiling, first).query, row(tiling, first + rows - 1).query + 1});
  }
};

FATTN_INLINE bool is_short(const Tiling& tiling, const Sequence& s) {
  return s.query_length <= tiling.short_queries;
}

// False if the item is spare, or the split kernel's.
template <int TileRows>
FATTN_INLINE bool find_work(const AttentionParams& p, const Tiling& tiling, int item, Work& work) {
  TilePlace place;
  if (!place_item<TileRows>(p.queries, tiling, p.sequences, item, place)) return false;
  work = Work::of(p, tiling, read_sequence(p, place.sequence), place.unit, place.tile * TileRows);
  work.keys = work.span(p, tiling, 0, TileRows).some;
  return !is_short(tiling, work.sequence);
}

// A bad page id spoils the whole sequence. Parts of one tile pass NaN on when they are joined, so each checks
// only its own keys; tiles never meet, so each checks them all.
template <int TileRows>
FATTN_INLINE void check_pages(const AttentionParams& p, const Tiling& tiling, Work& work) {
  const Sequence& s = work.sequence;
  const bool one_tile = work.first_row == 0 && s.query_length * tiling.pack.value <= TileRows;
  const Range keys = one_tile ? work.keys : needed_keys(p.shape, s);
  if (!any_lane(!pages_valid(p, s, keys, lane_index(), kLanes))) return;
  work.sequence.valid = false;
  work.keys = {0, 0};
}

}  // namespace fattn

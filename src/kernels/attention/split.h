#pragma once

#include "kernels/attention/epilogue.h"

// Divides the keys of short sequences among workers by their real lengths. Every worker derives the whole
// division from the lengths alone, so none waits for another.

namespace fattn {

template <int BlockKeys>
class KeyShare {
 public:
  // One worker's blocks of one sequence.
  struct Piece {
    Sequence sequence;
    Range keys;
    PartList list;
    int part;
  };

  FATTN_INLINE KeyShare(const ForwardParams& params, int worker) : worker_(worker) {
    const SplitLayout& split = params.split;
    if (split.splits > 0) {
      next_ = static_cast<u32>(worker) / split.splits;
      end_ = worker < split.workers ? 1 : 0;
      return;
    }
    // Each lane totals a run of sequences. The worker starts in the last run that begins by its first block.
    const int sequences = params.attention.sequences;
    int first = 0;
    for (int count = sequences; count > 1 || share_ == 0;) {
      const int run = divide_up<u32>(count, kLanes);
      int cost = 0;
      for (int i = lane_index() * run; i < lesser(count, (lane_index() + 1) * run); ++i) {
        const Sequence s = read_sequence(params.attention, first + i);
        cost += cost_of(params, s, block_count(needed_keys(params.attention.shape, s)));
      }
      const int through = running_sum(cost);
      if (share_ == 0) {
        const u32 total = uniform(shuffle(through, kLanes - 1));
        share_ = greater<int>(split.least_share, divide_up<u32>(total, split.workers));
        end_ = total;
      }
      const int lane = lesser(count_lanes(offset_ + through <= worker * share_), kLanes - 1);
      offset_ += uniform(shuffle(through - cost, lane));
      first += lane * run;
      count = lesser(run, count - lane * run);
    }
    next_ = first;
    end_ = worker * share_ < end_ ? lesser(end_, (worker + 1) * share_) : 0;
  }

  FATTN_INLINE bool done() const { return offset_ >= end_; }

  FATTN_INLINE bool next(const ForwardParams& params, Piece& piece) {
    const int splits = params.split.splits;
    while (!done()) {
      piece.sequence = read_sequence(params.attention, next_++);
      const Range keys = needed_keys(params.attention.shape, piece.sequence);
      const int blocks = block_count(keys);
      const u32 start = offset_;
      int first_worker = 0;
      if (splits > 0) {
        share_ = greater<int>(params.split.least_share, divide_up<u32>(blocks, splits));
        first_worker = piece.sequence.index * splits;
        end_ = 0;
      }
      offset_ += cost_of(params, piece.sequence, blocks);
      const int first = start / share_, last = (start + blocks - 1) / share_;
      piece.list = {first_worker + first, last - first + 1};
      piece.part = worker_ - piece.list.first_worker;
      if (!is_short(params.tiling, piece.sequence) || piece.part >= piece.list.count) continue;
      const int first_block = (first + piece.part) * share_ - static_cast<int>(start);
      piece.keys = clipped(keys.begin + greater(first_block, 0) * BlockKeys,
                           keys.begin + lesser(first_block + share_, blocks) * BlockKeys, keys);
      return true;
    }
    return false;
  }

 private:
  static constexpr int kSequenceCost = 2;  // in blocks: its lengths, queries and results

  FATTN_INLINE static int block_count(Range keys) {
    return greater<int>(1, divide_up<u32>(keys.size(), BlockKeys));
  }

  FATTN_INLINE static int cost_of(const ForwardParams& params, const Sequence& s, int blocks) {
    return is_short(params.tiling, s) ? blocks + kSequenceCost : 0;
  }

  int worker_;
  int share_ = 0;   // blocks a worker
  int next_ = 0;    // sequence
  int offset_ = 0;  // its first block, with all sequences end to end
  int end_ = 0;     // of this worker's blocks there
};

// One workgroup of the split kernel: a row tile of one unit, in each piece of its worker.
template <class Config, int TileRows>
class SplitWorker {
 public:
  FATTN_INLINE explicit SplitWorker(const ForwardParams& params)
      : item_(params.split.worker_items.remainder(item_index())),
        share_(params, params.split.worker_items.quotient(item_index())) {}

  FATTN_INLINE bool done() const { return share_.done(); }

  FATTN_INLINE bool next(const ForwardParams& params, Work& work) {
    const AttentionParams& p = params.attention;
    const Tiling& tiling = params.tiling;
    for (typename KeyShare<Config::kKeys>::Piece piece; share_.next(params, piece);) {
      work = Work::of(p, tiling, piece.sequence, tiling.units.remainder(item_),
                      tiling.units.quotient(item_) * TileRows);
      work.keys = piece.keys;
      if (piece.list.count > 1) work.part_slot = params.split.slot(piece.list, piece.part);
      if (piece.part == 0 && work.first_row == 0 && workgroup_y() == 0) {
        if (item_ == 0 && thread_index() == 0 && params.split.lists)
          params.split.lists[piece.sequence.index] = piece.list;
        if (__builtin_expect(piece.sequence.query_slot.rows > tiling.short_queries, 0))
          store_unused_rows<Config>(afresh(params).attention, tiling, work);
      }
      if (work.row(tiling, 0).query < piece.sequence.query_slot.rows) return true;
    }
    return false;
  }

 private:
  int item_;
  KeyShare<Config::kKeys> share_;
};

}  // namespace fattn

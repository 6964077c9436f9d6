#pragma once

#include "kernels/arch/dual_block.h"
#include "kernels/attention/tile_gradients.h"
#include "kernels/schedule/staging.h"

namespace fattn {

// Starts a BlockLoad of the rows from `first` on, and of the channels of a `part` as wide as the block.
template <class Load, class Block>
FATTN_INLINE void request_columns(Load& load, Block& to, const SweepTensor& from, int first, int part = 0) {
  const i64 channel_stride = from.view.strides[kChannelAxis];
  const int skipped = part == 0 ? 0 : lesser(part * Block::kWidth, (from.channels - 1) & -kChunk);
  load.request(to,
               StridedRows{from.row(first) + skipped * channel_stride, from.view.strides[kRowAxis],
                           from.length - first},
               channel_stride, from.channels - skipped);
}

// Moves a block's shifts and deltas to shared memory, one for each of the first threads.
template <class Config, bool Async>
class StatisticLoad {
 public:
  using Statistics = ColumnStatistics<Config::kColumns>;

  FATTN_INLINE void forget_offsets() { pin(thread_); }

  FATTN_INLINE void request(const Sweep<Config>& sweep, ColumnPlace at, Statistics& to) {
    const GradientWorkspace& workspace = sweep.g.workspace;
    const i64 own_offset = (thread_ < kColumns) * (workspace.shifts - workspace.deltas) + thread_ % kColumns;
    const float* from = workspace.deltas + sweep.padded(at.head, at.first) + own_offset;
    if constexpr (Async) {
      if (thread_ < 2 * kColumns) copy_word_async(&own(to), from);
    } else {
      held_ = *from;
    }
  }

  FATTN_INLINE void deposit(Statistics& to) const {
    if (!Async && thread_ < 2 * kColumns) own(to) = held_;
  }

 private:
  static constexpr int kColumns = Config::kColumns;
  static_assert(2 * kColumns <= Config::kThreads);

  FATTN_INLINE float& own(Statistics& statistics) const {
    return reinterpret_cast<float*>(&statistics)[thread_];
  }

  u32 thread_ = thread_index();
  float held_;
};

// Starts a RowLoad of the tile at `first`. Rows past the end repeat the last.
template <class Load>
FATTN_INLINE void request_rows(Load& load, const SweepTensor& from, int first) {
  load.request({from.row(lesser(first + chunk_row(), from.length - 1)), from.view.strides[kChannelAxis],
                from.channels});
}

// The columns of one Sweep, as a stream for run_pipeline. Without Config::kLoadsAhead a block is loaded only
// once the last one is done with: that takes no registers from the products, and leaves it to other
// workgroups to cover the wait.
template <class Config>
class SweepStream {
  using Element = typename Config::Element;
  static constexpr int kColumns = Config::kColumns;

  // A block is read as depths too if a gradient sums its rows.
  template <int Width, int Part>
  using Block = Either<Part == 0, ColumnBlock<Element, kColumns, Width>,
                       DualBlock<Element, kColumns, Width, Part, Config::kParts>>;

  using HeadBlock = Block<Config::kHeadDim, Config::kHeadPart>;
  using ValueBlock = Block<Config::kValueDim, Config::kValuePart>;

 public:
  struct Stage {
    HeadBlock heads;
    ValueBlock values;
    ColumnStatistics<kColumns> statistics;
  };

  struct Loads {
    BlockLoad<Config, Element, HeadBlock> heads;
    BlockLoad<Config, Element, ValueBlock> values;
    StatisticLoad<Config, decltype(heads)::kAsync> statistic;
    int block;
  };

  static constexpr bool kAsync = decltype(Loads::heads)::kAsync;
  static constexpr bool kAnnounces = false;

  FATTN_INLINE SweepStream(const Sweep<Config>& sweep, Stage (&stages)[Config::kStages])
      : sweep_(sweep), stages_(stages) {}

  FATTN_INLINE void announce(int) const {}

  FATTN_INLINE void request(Loads& loads, int block, int stage) const {
    loads.block = block;
    if constexpr (Config::kLoadsAhead) start_loads(loads, block, stage);
  }

  FATTN_INLINE void deposit(Loads& loads, int stage) const {
    if constexpr (!Config::kLoadsAhead) {
      loads.heads.forget_offsets();
      loads.values.forget_offsets();
      loads.statistic.forget_offsets();
      start_loads(loads, loads.block, stage);
      keep_order();
    }
    loads.heads.deposit(stages_[stage].heads);
    loads.values.deposit(stages_[stage].values);
    if constexpr (Config::kKeyRows) loads.statistic.deposit(stages_[stage].statistics);
  }

 private:
  FATTN_INLINE void start_loads(Loads& loads, int block, int stage) const {
    const ColumnPlace at = sweep_.block(block);
    request_columns(loads.heads, stages_[stage].heads, sweep_.head_columns(at), at.first);
    request_columns(loads.values, stages_[stage].values, sweep_.value_columns(at), at.first);
    if constexpr (Config::kKeyRows) loads.statistic.request(sweep_, at, stages_[stage].statistics);
  }

  const Sweep<Config>& sweep_;
  Stage (&stages_)[Config::kStages];
};

}  // namespace fattn

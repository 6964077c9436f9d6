#pragma once

#include "kernels/arch/dual_block.h"
#include "kernels/attention/tile_gradients.h"
#include "kernels/schedule/staging.h"

namespace fattn {

template <class Load, class Block>
FATTN_INLINE void request_columns(Load& load, Block& to, const SweepTensor& from, int first) {
  load.request(to, StridedRows{from.row(first), from.view.strides[kRowAxis], from.length - first},
               from.view.strides[kChannelAxis], from.channels);
}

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

 public:
  using HeadBlock = Block<Config::kHeadDim, Config::kHeadPart>;
  using ValueBlock = Block<Config::kValueDim, Config::kValuePart>;

  struct Stage {
    HeadBlock heads;
    ValueBlock values;
    ColumnStatistics<kColumns> statistics;
  };

  struct Loads {
    BlockLoad<Config, Element, HeadBlock> heads;
    BlockLoad<Config, Element, ValueBlock> values;
    float statistic;
    int block;
    u32 thread = thread_index();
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
      pin(loads.thread);
      start_loads(loads, loads.block, stage);
      keep_order();
    }
    loads.heads.deposit(stages_[stage].heads);
    loads.values.deposit(stages_[stage].values);
    if (Config::kKeyRows && !kAsync && loads.thread < 2 * kColumns)
      own_statistic(loads, stage) = loads.statistic;
  }

 private:
  FATTN_INLINE void start_loads(Loads& loads, int block, int stage) const {
    const ColumnPlace at = sweep_.block(block);
    request_columns(loads.heads, stages_[stage].heads, sweep_.head_columns(at), at.first);
    request_columns(loads.values, stages_[stage].values, sweep_.value_columns(at), at.first);
    if constexpr (Config::kKeyRows) {
      const GradientWorkspace& workspace = sweep_.g.workspace;
      const i64 own_offset =
          (loads.thread < kColumns) * (workspace.shifts - workspace.deltas) + loads.thread % kColumns;
      const float* from = workspace.deltas + sweep_.padded(at.head, at.first) + own_offset;
      if constexpr (kAsync) {
        if (loads.thread < 2 * kColumns) copy_word_async(&own_statistic(loads, stage), from);
      } else {
        loads.statistic = *from;
      }
    }
  }

  static_assert(2 * kColumns <= Config::kThreads);
  FATTN_INLINE float& own_statistic(const Loads& loads, int stage) const {
    return reinterpret_cast<float*>(&stages_[stage].statistics)[loads.thread];
  }

  const Sweep<Config>& sweep_;
  Stage (&stages_)[Config::kStages];
};

}  // namespace fattn

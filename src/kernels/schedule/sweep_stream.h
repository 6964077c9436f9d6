#pragma once

#include "kernels/arch/dual_block.h"
#include "kernels/attention/tile_gradients.h"
#include "kernels/schedule/staging.h"

namespace fattn {

// The columns of one Sweep, as a stream for run_pipeline.
template <class Config>
class SweepStream {
  using Element = typename Config::Element;
  static constexpr int kColumns = Config::kColumns;

  // A block is read as depths too if a gradient sums its rows.
  template <int Width, int Part>
  FATTN_INLINE static auto block_type() {
    if constexpr (Part == 0) {
      return ColumnBlock<Element, kColumns, Width>{};
    } else {
      return DualBlock<Element, kColumns, Width, Part, Config::kParts>{};
    }
  }

 public:
  using HeadBlock = decltype(block_type<Config::kHeadDim, Config::kHeadPart>());
  using ValueBlock = decltype(block_type<Config::kValueDim, Config::kValuePart>());

  struct Stage {
    HeadBlock heads;
    ValueBlock values;
    ColumnStatistics<kColumns> statistics;
  };

  struct Loads {
    BlockLoad<Config, Element, HeadBlock> heads;
    BlockLoad<Config, Element, ValueBlock> values;
    float statistic;
  };

  static constexpr bool kAsync = decltype(Loads::heads)::kAsync;
  static constexpr bool kAnnounces = false;

  FATTN_INLINE SweepStream(const Sweep<Config>& sweep, Stage (&stages)[Config::kStages])
      : sweep_(sweep), stages_(stages) {}

  FATTN_INLINE void announce(int) const {}

  FATTN_INLINE void request(Loads& loads, int block, int stage) const {
    const ColumnPlace at = sweep_.block(block);
    const auto start = [&](auto& load, auto& to, const SweepTensor& from) FATTN_LAMBDA {
      load.request(to, StridedRows{from.row(at.first), from.view.strides[kRowAxis], from.length - at.first},
                   from.view.strides[kChannelAxis], from.channels);
    };
    start(loads.heads, stages_[stage].heads, sweep_.head_columns(at));
    start(loads.values, stages_[stage].values, sweep_.value_columns(at));
    if constexpr (Config::kKeyRows) {
      const GradientWorkspace& workspace = sweep_.g.workspace;
      const i64 own_offset = takes_shift() * (workspace.shifts - workspace.deltas) + own_column();
      const float* from = workspace.deltas + sweep_.padded(at.head, at.first) + own_offset;
      if constexpr (kAsync) {
        if (thread_index() < 2 * kColumns) copy_word_async(&own_statistic(stage), from);
      } else {
        loads.statistic = *from;
      }
    }
  }

  FATTN_INLINE void deposit(const Loads& loads, int stage) const {
    loads.heads.deposit(stages_[stage].heads);
    loads.values.deposit(stages_[stage].values);
    if (Config::kKeyRows && !kAsync && thread_index() < 2 * kColumns) own_statistic(stage) = loads.statistic;
  }

 private:
  static_assert(2 * kColumns <= Config::kThreads);
  FATTN_INLINE static bool takes_shift() { return thread_index() < kColumns; }
  FATTN_INLINE static int own_column() { return static_cast<u32>(thread_index()) % kColumns; }
  FATTN_INLINE float& own_statistic(int stage) const {
    return reinterpret_cast<float*>(&stages_[stage].statistics)[thread_index()];
  }

  const Sweep<Config>& sweep_;
  Stage (&stages_)[Config::kStages];
};

}  // namespace fattn

#pragma once

#include "kernels/norm/params.h"
#include "kernels/run.h"

// How the norm kernels spread rows over threads. A team of kRowThreads threads shares a row: a power of two
// up to a wave, so that short rows pack several to a wave, or else whole waves. Each thread holds kRuns runs
// of kWidth columns, and so the team holds one span. kExact says that the row is exactly that long, and
// kStreams that it is longer, so that every sweep reads it again, span by span.

namespace fattn {

// The element type of a tensor that the plan lacks.
struct Absent {};

template <class T>
inline constexpr bool kPresent = !kSame<T, Absent>;

// A run as it was loaded, which takes fewer registers than its floats.
template <class T>
struct Held {
  Chunk<T> chunk;
  FATTN_INLINE float operator[](int i) const { return to_float(chunk[i]); }

  // Makes the compiler forget the floats that it has unpacked so far.
  template <int Width>
  FATTN_INLINE void pin_words() {
    FATTN_UNROLL
    for (int word = 0; word < (sizeof(T) == 2 ? Width / 2 : 0); ++word) pin(chunk.words[word]);
  }
};

// Adding -0 changes no value, so the compiler drops the addition.
template <>
struct Held<Absent> {
  FATTN_INLINE float operator[](int /*i*/) const { return -0.0f; }
  template <int Width>
  FATTN_INLINE void pin_words() {}
};

template <class Config>
class Team {
 public:
  static constexpr int kWidth = Config::kWidth, kRuns = Config::kRuns, kThreads = Config::kRowThreads;
  static constexpr int kTeams = Config::kThreads / kThreads;  // of a workgroup
  static constexpr int kSpan = kThreads * kRuns * kWidth;

  // Successive totals take the two boards in turn, so one barrier for each is enough.
  struct Boards {
    alignas(16) float sums[2][4][Config::kThreads / kLanes];
  };

  FATTN_INLINE Team(int hidden, Boards& boards) : hidden_(hidden), boards_(boards) {}

  FATTN_INLINE static int index() {
    if constexpr (kTeams == 1) {
      return 0;
    } else {
      const int team = static_cast<u32>(thread_index()) / kThreads;
      return kThreads >= kLanes ? uniform(team) : team;
    }
  }
  FATTN_INLINE static int member() { return static_cast<u32>(thread_index()) % kThreads; }

  // `span` is the first column of the span.
  FATTN_INLINE static int column(int span, int run) { return span + (run * kThreads + member()) * kWidth; }
  FATTN_INLINE bool holds(int column) const { return Config::kExact || column < hidden_; }

  template <class Visit>
  FATTN_INLINE void for_each_span(const Visit& visit) const {
    if constexpr (Config::kStreams) {
      for (int span = 0; span < hidden_; span += kSpan) visit(span);
    } else {
      visit(0);
    }
  }

  // A run past the row's end reads the last one instead, which spares the loads a branch.
  template <class T>
  FATTN_INLINE Held<T> load(const char* row, i64 stride, int column) const {
    if constexpr (kPresent<T>) {
      return {load_run<T, kWidth>(row + offset<T>(stride, holds(column) ? column : hidden_ - kWidth))};
    } else {
      return {};
    }
  }
  template <class T>
  FATTN_INLINE Held<T> load(const RowsView& tensor, const RowIndex& row, int column) const {
    return load<T>(row.in(tensor), tensor.strides[3], column);
  }
  template <class T>
  FATTN_INLINE Held<T> load(const View<1>& tensor, int column) const {
    return load<T>(tensor.data, tensor.strides[0], column);
  }

  template <class T>
  FATTN_INLINE static void store(const RowsView& tensor, const RowIndex& row, int column,
                                 const float (&values)[kWidth]) {
    if constexpr (kPresent<T>) store_run<T>(row.in(tensor) + offset<T>(tensor.strides[3], column), values);
  }

  // Gives every member the sums over the team. The whole workgroup must call it together.
  template <class... Float>
  FATTN_INLINE void total(Float&... sums) {
    ((sums = reduce_lanes<lesser(kThreads, kLanes)>(sums, Add{})), ...);
    if constexpr (kWaves > 1) {
      auto& board = boards_.sums[turn_ ^= 1];
      int line = 0;
      if (lane_index() == 0) ((board[line++][static_cast<u32>(thread_index()) / kLanes] = sums), ...);
      barrier();
      line = 0;
      ((sums = total_of_waves(board[line++] + index() * kWaves)), ...);
    }
  }

 private:
  static constexpr int kWaves = kThreads / kLanes;

  template <class T>
  FATTN_INLINE static i64 offset(i64 stride, int column) {
    return kWidth == 1 ? stride * column : static_cast<u32>(column) * sizeof(T);
  }

  FATTN_INLINE static float total_of_waves(const float* sums) {
    if constexpr (kWaves <= 8) {
      float sum = sums[0];
      FATTN_UNROLL
      for (int wave = 1; wave < kWaves; ++wave) sum += sums[wave];
      return sum;
    } else {
      constexpr int kGroup = kWaves <= 16 ? 16 : 32;
      const int wave = lane_index() % kGroup;
      return reduce_lanes<kGroup>(wave < kWaves ? sums[wave] : 0, Add{});
    }
  }

  int hidden_;
  Boards& boards_;
  int turn_ = 0;
};

// A team's row. Teams past the last row repeat it, so that all reach each barrier, and write nothing.
template <class Config>
struct Row {
  int number;
  bool exists;
  RowIndex index;

  FATTN_INLINE static Row at(const NormCommon& p, int wanted) {
    const int number = lesser(wanted, p.rows - 1);
    return {number, wanted < p.rows, p.index_of(number)};
  }

  FATTN_INLINE float scale(const NormCommon& p) const {
    using Scale = typename Config::RowScale;
    if constexpr (kPresent<Scale>) {
      return to_float(*reinterpret_cast<const Scale*>(index.in(p.row_scale)));
    } else {
      return 1;
    }
  }
};

// Dropout is linear, so this serves values and gradients alike.
template <class Config>
FATTN_INLINE float dropped_out(const NormCommon& p, const Dropout& draws, int column, float value) {
  if constexpr (Config::kDropout) value = draws.keeps(0, column) ? value * p.dropout.keep_scale : 0;
  return value;
}

template <class Config>
FATTN_INLINE float weight_of(float stored) {
  return Config::kZeroCentered ? stored + 1 : stored;
}

}  // namespace fattn

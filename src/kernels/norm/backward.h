#pragma once

#include "kernels/norm/team.h"

// A workgroup walks over many rows, and each thread keeps the weight gradients of its own columns in
// registers. Few such workgroups fit on a compute unit, so with kLoadsAhead each asks for its next row before
// it works on this one. The statistics are computed again: that costs no memory traffic.

namespace fattn {

template <class Config>
class NormBackward {
 public:
  using Params = NormBackwardParams;

  FATTN_INLINE static void run(const Params& p) {
    allow_next_kernel();
    NormBackward(p).walk();
  }

 private:
  using RowTeam = Team<Config>;
  static constexpr int kWidth = Config::kWidth, kRuns = Config::kRuns;
  static constexpr bool kParallel = kPresent<typename Config::Weight1>;

  FATTN_INLINE static constexpr bool wants(int sum) {
    return sum == kWeightSum || (sum == kWeight1Sum && kParallel) ||
           (sum == kBiasSum && kPresent<typename Config::Bias>) ||
           (sum == kBias1Sum && kPresent<typename Config::Bias1>);
  }

  struct Shared {
    typename RowTeam::Boards boards;
    alignas(16) float columns[RowTeam::kTeams > 1 ? Config::kThreads* kWidth : 1];
  };

  struct Inputs {
    Held<typename Config::Sum> sum[kRuns];
    Held<typename Config::Output> dout[kRuns];
    Held<typename Config::Output1> dout1[kRuns];
    Held<typename Config::DResidualOut> dresidual_out[kRuns];
  };

  // Over a row: the deviations d and the gradient g of the normalised row.
  struct Sums {
    float d = -0.0f, dd = -0.0f, g = -0.0f, gd = -0.0f;
  };

  FATTN_INLINE explicit NormBackward(const Params& p)
      : p_(p), shared_(shared_memory<Shared, Config>()), team_(p.common.hidden, shared_.boards) {}

  FATTN_INLINE void walk() {
    const int step = p_.workers * RowTeam::kTeams;
    const auto row_at = [&](int first)
                            FATTN_LAMBDA { return Row<Config>::at(p_.common, first + RowTeam::index()); };
    int first = workgroup_x() * RowTeam::kTeams;
    Inputs next;
    if constexpr (!Config::kStreams) load_weights(0);
    if constexpr (Config::kLoadsAhead) next = load(row_at(first), 0);
    for (; first < p_.common.rows; first += step) {
      row_ = row_at(first);
      if constexpr (Config::kLoadsAhead) {
        inputs_ = next;
        if (first + step < p_.common.rows) next = load(row_at(first + step), 0);
      } else if constexpr (!Config::kStreams) {
        inputs_ = load(row_, 0);
      }
      differentiate_row(first < step);
    }
    if constexpr (!Config::kStreams) write_partials();
  }

  FATTN_INLINE Inputs load(const Row<Config>& row, int span) const {
    Inputs in;
    FATTN_UNROLL
    for (int run = 0; run < kRuns; ++run) {
      const int column = team_.column(span, run);
      in.sum[run] = team_.template load<typename Config::Sum>(p_.sum, row.index, column);
      in.dout[run] = team_.template load<typename Config::Output>(p_.douts[0], row.index, column);
      in.dout1[run] = team_.template load<typename Config::Output1>(p_.douts[1], row.index, column);
      in.dresidual_out[run] =
          team_.template load<typename Config::DResidualOut>(p_.dresidual_out, row.index, column);
    }
    return in;
  }

  FATTN_INLINE void load_weights(int span) {
    FATTN_UNROLL
    for (int run = 0; run < kRuns; ++run) {
      const int column = team_.column(span, run);
      weight_[run] = team_.template load<typename Config::Weight>(p_.common.weights[0], column);
      weight1_[run] = team_.template load<typename Config::Weight1>(p_.common.weights[1], column);
    }
  }

  // Calls `visit(run, column)` over the row, with that run's inputs in registers.
  template <class Visit>
  FATTN_INLINE void for_each_run(const Visit& visit) {
    team_.for_each_span([&](int span) FATTN_LAMBDA {
      if constexpr (Config::kStreams) {
        inputs_ = load(row_, span);
        load_weights(span);
      }
      FATTN_UNROLL
      for (int run = 0; run < kRuns; ++run) {
        keep_packed(run);
        visit(run, team_.column(span, run));
      }
    });
  }

  // Unpacking again in each sweep is cheaper than the registers that the floats would hold in between.
  FATTN_INLINE void keep_packed(int run) {
    weight_[run].template pin_words<kWidth>();
    weight1_[run].template pin_words<kWidth>();
    inputs_.sum[run].template pin_words<kWidth>();
    inputs_.dout[run].template pin_words<kWidth>();
    inputs_.dout1[run].template pin_words<kWidth>();
  }

  FATTN_INLINE float normalized_gradient(int run, int i) const {
    const float g = inputs_.dout[run][i] * weight_of<Config>(weight_[run][i]);
    return kParallel ? g + inputs_.dout1[run][i] * weight_of<Config>(weight1_[run][i]) : g;
  }

  FATTN_INLINE Sums sweep(float estimate) {
    Sums sums;
    for_each_run([&](int run, int column) FATTN_LAMBDA {
      Sums own;
      FATTN_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        const float d = inputs_.sum[run][i] - estimate;
        const float g = normalized_gradient(run, i);
        own = {own.d + d, own.dd + d * d, own.g + g, own.gd + g * d};
      }
      if (!team_.holds(column)) own = {};
      sums = {sums.d + own.d, sums.dd + own.dd, sums.g + own.g, sums.gd + own.gd};
    });
    return sums;
  }

  FATTN_INLINE void differentiate_row(bool is_first) {
    float estimate = 0;
    Sums sums = sweep(0);
    if constexpr (Config::kSubtractsMean) {
      team_.total(sums.d);
      estimate = RowStatistics::estimate(p_.common, sums.d);
      sums = sweep(estimate);
      team_.total(sums.d, sums.dd, sums.g, sums.gd);
    } else {
      team_.total(sums.dd, sums.gd);
      sums.d = sums.g = 0;
    }
    if (!row_.exists) return;
    const RowStatistics statistics = RowStatistics::of(p_.common, sums.d, sums.dd);
    const RowGradient gradient = RowGradient::of(p_.common, statistics, sums.g, sums.gd);
    const float row_scale = row_.scale(p_.common);
    for_each_run([&](int run, int column) FATTN_LAMBDA {
      if (!team_.holds(column)) return;
      if constexpr (Config::kStreams) read_partials(run, column, is_first);
      float dsum[kWidth];
      FATTN_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        const float normalized = statistics.normalized(inputs_.sum[run][i] - estimate);
        dsum[i] = gradient.at(normalized_gradient(run, i), normalized) + inputs_.dresidual_out[run][i];
        columns_[kWeightSum][run][i] += inputs_.dout[run][i] * normalized;
        columns_[kWeight1Sum][run][i] += inputs_.dout1[run][i] * normalized;
        columns_[kBiasSum][run][i] += inputs_.dout[run][i];
        columns_[kBias1Sum][run][i] += inputs_.dout1[run][i];
      }
      RowTeam::template store<typename Config::DResidual>(p_.dresidual, row_.index, column, dsum);
      write_input_gradient<typename Config::Input>(0, column, dsum, row_scale);
      write_input_gradient<typename Config::Input1>(1, column, dsum, 1);
      if constexpr (Config::kStreams) store_partials(run, column);
    });
  }

  template <class T>
  FATTN_INLINE void write_input_gradient(int input, int column, const float (&dsum)[kWidth],
                                         float scale) const {
    const Dropout draws = draws_[input].from(row_.number, column);
    float dx[kWidth];
    FATTN_UNROLL
    for (int i = 0; i < kWidth; ++i) dx[i] = dropped_out<Config>(p_.common, draws, i, dsum[i]) * scale;
    RowTeam::template store<T>(p_.dinputs[input], row_.index, column, dx);
  }

  FATTN_INLINE char* partial(int sum, int column) const {
    return p_.partials[sum].address(workgroup_x()) + column * sizeof(float);
  }

  // A streamed row has more columns than registers, so its thread keeps their sums in the workspace.
  FATTN_INLINE void read_partials(int run, int column, bool is_first) {
    FATTN_UNROLL
    for (int sum = 0; sum < kColumnSums; ++sum) {
      if (!wants(sum)) continue;
      Chunk<float> stored{};
      if (!is_first) stored = load_run<float, kWidth>(partial(sum, column));
      FATTN_UNROLL
      for (int i = 0; i < kWidth; ++i) columns_[sum][run][i] = stored[i];
    }
  }

  FATTN_INLINE void store_partials(int run, int column) const {
    FATTN_UNROLL
    for (int sum = 0; sum < kColumnSums; ++sum) {
      if (wants(sum)) store_run<float>(partial(sum, column), columns_[sum][run]);
    }
  }

  FATTN_INLINE void write_partials() const {
    FATTN_UNROLL
    for (int run = 0; run < kRuns; ++run) {
      if constexpr (RowTeam::kTeams == 1) {
        if (team_.holds(team_.column(0, run))) store_partials(run, team_.column(0, run));
      } else {
        FATTN_UNROLL
        for (int sum = 0; sum < kColumnSums; ++sum) {
          if (wants(sum)) join_teams(sum, run);
        }
      }
    }
  }

  FATTN_INLINE void join_teams(int sum, int run) const {
    constexpr int kColumns = RowTeam::kThreads * kWidth;
    barrier();
    FATTN_UNROLL
    for (int i = 0; i < kWidth; ++i) shared_.columns[thread_index() * kWidth + i] = columns_[sum][run][i];
    barrier();
    for (int at = thread_index(); at < kColumns; at += Config::kThreads) {
      float total = 0;
      _Pragma("unroll 4") for (int team = 0; team < RowTeam::kTeams; ++team) {
        total += shared_.columns[team * kColumns + at];
      }
      const int column = run * kColumns + at;
      if (team_.holds(column)) *reinterpret_cast<float*>(partial(sum, column)) = total;
    }
  }

  const Params& p_;
  Shared& shared_;
  RowTeam team_;
  Row<Config> row_;
  Dropout draws_[2] = {Dropout::of(p_.common.dropout, 0, 0), Dropout::of(p_.common.dropout, 0, 1)};
  Inputs inputs_;
  Held<typename Config::Weight> weight_[kRuns];
  Held<typename Config::Weight1> weight1_[kRuns];
  float columns_[kColumnSums][kRuns][kWidth] = {};
};

}  // namespace fattn

#pragma once

#include "kernels/norm/team.h"

// A team reads its row once, keeps it in registers through both reductions, and writes it once. Nothing is
// written before the last read of the same element, so any output may replace an input.

namespace fattn {

template <class Config>
class NormForward {
 public:
  using Params = NormParams;

  FATTN_INLINE static void run(const Params& p) {
    const int first = (workgroup_y() * kNormGridWidth + workgroup_x()) * RowTeam::kTeams;
    if (first >= p.common.rows) return;
    NormForward kernel(p, first + RowTeam::index());
    await_previous_kernel();
    allow_next_kernel();
    kernel.write(kernel.measure());
  }

 private:
  using RowTeam = Team<Config>;
  static constexpr int kWidth = Config::kWidth, kRuns = Config::kRuns;

  struct Affine {
    Held<typename Config::Weight> weight;
    Held<typename Config::Bias> bias;
    Held<typename Config::Weight1> weight1;
    Held<typename Config::Bias1> bias1;
  };

  FATTN_INLINE NormForward(const Params& p, int row)
      : p_(p),
        team_(p.common.hidden, shared_memory<typename RowTeam::Boards, Config>()),
        row_(Row<Config>::at(p.common, row)) {}

  FATTN_INLINE Dropout draws(int input, int column) const { return draws_[input].from(row_.number, column); }

  FATTN_INLINE void load(int span) {
    const float row_scale = row_.scale(p_.common);
    FATTN_UNROLL
    for (int run = 0; run < kRuns; ++run) {
      const int column = team_.column(span, run);
      const auto x = team_.template load<typename Config::Input>(p_.inputs[0], row_.index, column);
      const auto x1 = team_.template load<typename Config::Input1>(p_.inputs[1], row_.index, column);
      const auto residual = team_.template load<typename Config::Residual>(p_.residual, row_.index, column);
      const Dropout x_draws = draws(0, column), x1_draws = draws(1, column);
      FATTN_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        float sum = dropped_out<Config>(p_.common, x_draws, i, x[i] * row_scale);
        if constexpr (kPresent<typename Config::Input1>)
          sum += dropped_out<Config>(p_.common, x1_draws, i, x1[i]);
        values_[run][i] = sum + residual[i];
      }
    }
  }

  FATTN_INLINE Affine load_affine(int column) const {
    return {team_.template load<typename Config::Weight>(p_.common.weights[0], column),
            team_.template load<typename Config::Bias>(p_.biases[0], column),
            team_.template load<typename Config::Weight1>(p_.common.weights[1], column),
            team_.template load<typename Config::Bias1>(p_.biases[1], column)};
  }

  // Adds up the deviations from `estimate_`, and their squares.
  FATTN_INLINE void sweep(float& sum, float& squares) {
    team_.for_each_span([&](int span) FATTN_LAMBDA {
      if constexpr (Config::kStreams) load(span);
      FATTN_UNROLL
      for (int run = 0; run < kRuns; ++run) {
        float run_sum = -0.0f, run_squares = -0.0f;
        FATTN_UNROLL
        for (int i = 0; i < kWidth; ++i) {
          const float deviation = values_[run][i] - estimate_;
          run_sum += deviation;
          run_squares += deviation * deviation;
        }
        const bool held = team_.holds(team_.column(span, run));
        sum += held ? run_sum : 0;
        squares += held ? run_squares : 0;
      }
    });
  }

  FATTN_INLINE RowStatistics measure() {
    FATTN_UNROLL
    for (int input = 0; input < 2; ++input) draws_[input] = Dropout::of(p_.common.dropout, 0, input);
    if constexpr (!Config::kStreams) load(0);
    // Asked for now, the weights arrive during the reductions.
    if constexpr (Config::kLoadsAhead) {
      FATTN_UNROLL
      for (int run = 0; run < kRuns; ++run) affines_[run] = load_affine(team_.column(0, run));
    }
    // Likewise the sum leaves during them.
    if constexpr (!Config::kStreams) {
      FATTN_UNROLL
      for (int run = 0; run < kRuns; ++run) {
        const int column = team_.column(0, run);
        if (row_.exists && team_.holds(column)) write_sum(values_[run], column);
      }
    }
    float sum = -0.0f, squares = -0.0f;
    sweep(sum, squares);
    if constexpr (Config::kSubtractsMean) {
      team_.total(sum);
      estimate_ = RowStatistics::estimate(p_.common, sum);
      sum = squares = -0.0f;
      sweep(sum, squares);
      team_.total(sum, squares);
      return RowStatistics::of(p_.common, sum, squares);
    } else {
      team_.total(squares);
      return RowStatistics::of(p_.common, 0, squares);
    }
  }

  FATTN_INLINE void write(const RowStatistics& statistics) {
    if (!row_.exists) return;
    team_.for_each_span([&](int span) FATTN_LAMBDA {
      if constexpr (Config::kStreams) load(span);
      FATTN_UNROLL
      for (int run = 0; run < kRuns; ++run) {
        const int column = team_.column(span, run);
        if (!team_.holds(column)) continue;
        if constexpr (!Config::kLoadsAhead) affines_[run] = load_affine(column);
        write_run(values_[run], affines_[run], statistics, column);
      }
    });
  }

  FATTN_INLINE void write_run(const float (&values)[kWidth], const Affine& affine,
                              const RowStatistics& statistics, int column) const {
    float out[kWidth], out1[kWidth];
    FATTN_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      const float normalized = statistics.normalized(values[i] - estimate_);
      out[i] = normalized * weight_of<Config>(affine.weight[i]) + affine.bias[i];
      out1[i] = normalized * weight_of<Config>(affine.weight1[i]) + affine.bias1[i];
    }
    if constexpr (Config::kStreams) write_sum(values, column);
    RowTeam::template store<typename Config::Output>(p_.outputs[0], row_.index, column, out);
    RowTeam::template store<typename Config::Output1>(p_.outputs[1], row_.index, column, out1);
    if constexpr (Config::kMask) write_mask(0, column);
    if constexpr (Config::kMask1) write_mask(1, column);
  }

  FATTN_INLINE void write_sum(const float (&values)[kWidth], int column) const {
    RowTeam::template store<typename Config::ResidualOut>(p_.residual_out, row_.index, column, values);
  }

  FATTN_INLINE void write_mask(int input, int column) const {
    const RowsView& mask = p_.masks[input];
    const Dropout run_draws = draws(input, column);
    FATTN_UNROLL
    for (int i = 0; i < kWidth; ++i)
      row_.index.in(mask)[(column + i) * mask.strides[3]] = run_draws.keeps(0, i);
  }

  const Params& p_;
  RowTeam team_;
  Row<Config> row_;
  Dropout draws_[2];
  float values_[kRuns][kWidth];
  Affine affines_[kRuns];
  float estimate_ = 0;  // of the mean
};

template <class Config>
struct PlainNormForward {
  using Params = PlainNormParams;
  FATTN_INLINE static void run(const Params& p) { NormForward<Config>::run(p.expanded()); }
};

}  // namespace fattn

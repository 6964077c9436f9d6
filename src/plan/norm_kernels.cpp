#include "plan/norm_kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "plan/tensors.h"

namespace fattn {
namespace {

// With this many threads in a workgroup, every target gives each of them 128 registers.
constexpr int kMaxThreads = 512;
constexpr double kRowRegisters = 96;  // what the row may take of those
constexpr int kMaxRuns = 8;

int bytes(fattn_dtype type) { return type == kNoTensor ? 0 : dtype_size(type); }
int bytes(const std::array<fattn_dtype, 2>& types) { return bytes(types[0]) + bytes(types[1]); }
int count(const std::array<fattn_dtype, 2>& types) {
  return (types[0] != kNoTensor) + (types[1] != kNoTensor);
}

// A run of the widest tensor fills one 16-byte access, so neighbouring lanes touch neighbouring memory.
int run_width(const NormTypes& t, bool aligned) {
  if (!aligned) return 1;
  return 16 / std::max({bytes(t.inputs[0]), bytes(t.outputs[0]), bytes(t.residual), bytes(t.residual_out)});
}

// An estimate of the registers that a thread needs for each of its columns.
double column_registers(const NormTypes& t, Pass pass, int width, bool loads_ahead) {
  const double word = width == 1 ? 1 : 4;  // a lone element has a register and an address of its own
  const double options = t.dropout ? 1 : 0;
  if (pass == Pass::forward) {
    const int affine = loads_ahead ? bytes(t.weights) + bytes(t.biases) : 0;
    return 1 + options + (bytes(t.inputs) + bytes(t.residual) + affine) / word;
  }
  const int row = bytes(t.sum) + bytes(t.outputs) + bytes(t.dresidual_out);
  return count(t.weights) + count(t.biases) + options +
         (bytes(t.weights) + (loads_ahead ? 2 : 1) * row) / word;
}

int team_size(int threads, int lanes) {
  return threads <= lanes ? static_cast<int>(std::bit_ceil<uint32_t>(threads)) : round_up(threads, lanes);
}

// Idle lanes cost in proportion. So, less, does a thread's share of the row away from 32 bytes a tensor.
double cost(const NormTiling& tiling, int hidden) {
  return 1.0 * tiling.span() / hidden * (1 + 0.1 * std::abs(std::log2(tiling.runs / 2.0))) *
         (tiling.loads_ahead ? 1 : 1.2);
}

}  // namespace

std::string NormTiling::describe() const {
  return fmt::format("{} threads a row, {} x {} columns a thread, {} rows a workgroup{}", row_threads, runs,
                     width, teams, streams ? ", streamed" : "");
}

std::vector<NormTiling> norm_tilings(const NormTypes& types, bool aligned, Pass pass, const Target& target) {
  const int width = run_width(types, aligned);
  const int workgroup_threads = pass == Pass::forward ? 4 * target.lanes : 256;
  std::vector<NormTiling> tilings;
  for (int runs = 1; runs <= std::min(kMaxRuns, types.hidden / width); ++runs) {
    const auto fits = [&](bool loads_ahead) {
      return runs == 1 || runs * width * column_registers(types, pass, width, loads_ahead) <= kRowRegisters;
    };
    const int threads = team_size(divide_up(types.hidden, runs * width), target.lanes);
    if (threads > kMaxThreads || !fits(false) || (runs - 1) * width * threads >= types.hidden) continue;
    const int teams = std::max(workgroup_threads / threads, 1);
    tilings.push_back({width, runs, threads, teams, false, fits(true), kMaxThreads / (threads * teams)});
  }
  std::ranges::stable_sort(tilings, {}, [&](const NormTiling& tiling) { return cost(tiling, types.hidden); });
  if (tilings.empty()) tilings.push_back({width, width == 8 ? 1 : 2, kMaxThreads, 1, true, false, 2});
  return tilings;
}

KernelSource norm_kernel(const NormTypes& types, const NormTiling& tiling, Pass pass) {
  const int threads = tiling.row_threads * tiling.teams;
  KernelSource source =
      pass == Pass::forward
          ? KernelSource("fattn_norm", "kernels/norm/forward.h", "NormForward", threads)
          : KernelSource("fattn_norm_backward", "kernels/norm/backward.h", "NormBackward", threads);
  const auto set_type = [&](std::string_view alias, fattn_dtype type) {
    source.set_type(alias, type == kNoTensor ? "Absent" : kernel_type(type));
  };
  set_type("Input", types.inputs[0]);
  set_type("Input1", types.inputs[1]);
  set_type("Weight", types.weights[0]);
  set_type("Weight1", types.weights[1]);
  set_type("Bias", types.biases[0]);
  set_type("Bias1", types.biases[1]);
  set_type("Output", types.outputs[0]);
  set_type("Output1", types.outputs[1]);
  set_type("RowScale", types.row_scale);
  if (pass == Pass::forward) {
    set_type("Residual", types.residual);
    set_type("ResidualOut", types.residual_out);
    source.set("kMask", types.masks[0]).set("kMask1", types.masks[1]);
  } else {
    set_type("Sum", types.sum);
    set_type("DResidual", types.dresidual);
    set_type("DResidualOut", types.dresidual_out);
  }
  return source.set("kSubtractsMean", types.subtracts_mean)
      .set("kZeroCentered", types.zero_centered)
      .set("kDropout", types.dropout)
      .set("kWidth", tiling.width)
      .set("kRuns", tiling.runs)
      .set("kRowThreads", tiling.row_threads)
      .set("kExact", tiling.span() == types.hidden)
      .set("kStreams", tiling.streams)
      .set("kLoadsAhead", tiling.loads_ahead);
}

KernelSource sum_columns_kernel() {
  return KernelSource("fattn_sum_columns", "kernels/norm/sum_columns.h", "SumColumns", kMaxThreads)
      .set("kColumns", kSumColumns);
}

}  // namespace fattn

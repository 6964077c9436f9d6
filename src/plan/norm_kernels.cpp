#include "plan/norm_kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "plan/tensors.h"

namespace fattn {
namespace {

constexpr int kMaxThreads = 512;
constexpr int kMaxResidentThreads = 1536;  // no target holds fewer on a compute unit
constexpr int kMaxRuns = 8;

// Of 32 bits, over all lanes of a compute unit.
int register_file(const Target& target) {
  const bool small =
      target.platform == Platform::cuda || target.family == Family::vega || target.family == Family::cdna1;
  return small ? 1 << 16 : 1 << 17;
}

int bytes(fattn_dtype type) { return type == kNoTensor ? 0 : dtype_size(type); }
int count(const std::array<fattn_dtype, 2>& types) {
  return (types[0] != kNoTensor) + (types[1] != kNoTensor);
}

// A run of the widest tensor fills one 16-byte access, so neighbouring lanes touch neighbouring memory.
int run_width(const NormTypes& t, bool aligned) {
  if (!aligned) return 1;
  return 16 / std::max({bytes(t.inputs[0]), bytes(t.outputs[0]), bytes(t.residual), bytes(t.residual_out)});
}

// An estimate of a thread's registers, fitted to what the compilers make.
int registers_for(const NormTypes& t, Pass pass, const NormTiling& tiling) {
  const auto held = [&](std::initializer_list<fattn_dtype> types) {
    int words = 0;
    for (const fattn_dtype type : types) words += divide_up(bytes(type) * tiling.width, 4);
    return words;
  };
  const int draws = t.dropout ? tiling.width : 0;
  const int weights = held({t.weights[0], t.weights[1]});
  const int tensors = count(t.inputs) + count(t.outputs) + 2;
  const int addresses = tiling.width == 1 ? 2 * (tensors + count(t.weights) + count(t.biases)) : 0;
  if (pass == Pass::forward) {
    const int affine = tiling.loads_ahead ? weights + held({t.biases[0], t.biases[1]}) : 0;
    return 16 + tiling.runs * (tiling.width + draws + held({t.inputs[0], t.inputs[1], t.residual}) + affine +
                               addresses);
  }
  const int row = held({t.sum, t.outputs[0], t.outputs[1], t.dresidual_out});
  const int sums = (count(t.weights) + count(t.biases)) * tiling.width;
  return 32 + tiling.runs * (4 + sums + draws + weights + (tiling.loads_ahead ? 2 : 1) * row + addresses);
}

// AMD's compiler is given room for error, since its kernels must never spill.
bool fits(int registers, int threads, const Target& target) {
  const int margin = target.platform == Platform::hip ? registers / 4 : 0;
  return registers + margin <= std::min(256, register_file(target) / round_up(threads, 4 * target.lanes));
}

int team_size(int threads, int lanes) {
  return threads <= lanes ? static_cast<int>(std::bit_ceil<uint32_t>(threads)) : round_up(threads, lanes);
}

// Idle lanes cost in proportion. The rest follows measurements: the forward pass is quickest with about four
// waves to a row, the backward pass with 32 bytes of a tensor to a thread, and barriers among many waves slow
// both.
double cost(const NormTiling& tiling, int hidden, Pass pass, int lanes) {
  const double forward_runs =
      std::clamp(hidden / (4.0 * lanes), hidden <= 128 ? 16.0 : 8.0, 32.0) / tiling.width;
  const double distance = std::abs(std::log2(tiling.runs / (pass == Pass::forward ? forward_runs : 2)));
  const double idle = 1 - 1.0 * hidden / tiling.span();
  return idle + 0.3 * distance + (tiling.row_threads > 12 * lanes ? 0.4 : 0) + (tiling.loads_ahead ? 0 : 0.4);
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
    const int threads = team_size(divide_up(types.hidden, runs * width), target.lanes);
    if (threads > kMaxThreads || (runs - 1) * width * threads >= types.hidden) continue;
    const int teams = std::max(workgroup_threads / threads, 1);
    for (const bool loads_ahead : {true, false}) {
      NormTiling tiling{width, runs, threads, teams, false, loads_ahead, 1};
      const int registers = registers_for(types, pass, tiling);
      if (!fits(registers, threads * teams, target)) continue;
      const int waves_per_simd = register_file(target) / (4 * target.lanes) / round_up(registers, 8);
      const int resident_threads = std::min(waves_per_simd * 4 * target.lanes, kMaxResidentThreads);
      tiling.resident = std::max(resident_threads / (threads * teams), 1);
      tilings.push_back(tiling);
      break;
    }
  }
  std::ranges::stable_sort(
      tilings, {}, [&](const NormTiling& tiling) { return cost(tiling, types.hidden, pass, target.lanes); });
  if (tilings.empty()) {
    const int teams = 1, resident = register_file(target) / (128 * kMaxThreads);
    tilings.push_back({width, width == 8 ? 1 : 2, kMaxThreads, teams, true, false, resident});
  }
  return tilings;
}

KernelSource norm_kernel(NormKernel kernel, const NormTypes& types, const NormTiling& tiling,
                         const Target& target) {
  const int threads = tiling.row_threads * tiling.teams;
  KernelSource source =
      kernel == NormKernel::backward
          ? KernelSource("fattn_norm_backward", "kernels/norm/backward.h", "NormBackward", threads)
      : kernel == NormKernel::forward
          ? KernelSource("fattn_norm", "kernels/norm/forward.h", "NormForward", threads)
          : KernelSource("fattn_plain_norm", "kernels/norm/forward.h", "PlainNormForward", threads);
  // Left alone, NVIDIA's compiler takes more registers than it needs.
  if (target.platform == Platform::cuda) source.keep_resident(tiling.resident);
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
  if (kernel != NormKernel::backward) {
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

#include "cpu/norm.h"

#include <utility>

#include "plan/norm_kernels.h"
#include "plan/norm_tensors.h"
#include "plan/streaming.h"

namespace fattn {
namespace {

// Empty unless the rows of every tensor are evenly spaced.
std::optional<PlainNormParams> as_plain(const NormParams& p) {
  const NormCommon& c = p.common;
  const i64 inner = c.inner.value, middle = c.middle.value;
  bool even = true;
  const auto stride_of = [&](const RowsView& view) {
    const i64 stride = view.strides[inner > 1 ? 2 : middle > 1 ? 1 : 0];
    even &= middle == 1 || view.strides[1] == stride * inner;
    even &= middle * inner >= c.rows || view.strides[0] == stride * inner * middle;
    even &= std::in_range<u32>(stride);
    return static_cast<u32>(stride);
  };
  const PlainNormParams plain{.rows = c.rows,
                              .hidden = c.hidden,
                              .x_stride = stride_of(p.inputs[0]),
                              .residual_stride = stride_of(p.residual),
                              .x = p.inputs[0].data,
                              .residual = p.residual.data,
                              .weight = c.weights[0].data,
                              .bias = p.biases[0].data,
                              .out = p.outputs[0].data,
                              .residual_out = p.residual_out.data,
                              .out_stride = stride_of(p.outputs[0]),
                              .residual_out_stride = stride_of(p.residual_out),
                              .inverse_hidden = c.inverse_hidden,
                              .epsilon = c.epsilon};
  return even ? std::optional(plain) : std::nullopt;
}

bool has_rare_tensors(const NormTypes& t) {
  return t.dropout || t.row_scale != kNoTensor || t.inputs[1] != kNoTensor || t.weights[1] != kNoTensor;
}

class Norm final : public Operation {
 public:
  Norm(const NormOptions& options, const Descriptor& descriptor, const Target& target)
      : tensors_(options, descriptor),
        on_cpu_(target.platform == Platform::cpu),
        has_backward_(descriptor.backward) {
    refuse_option(descriptor.rotary_interleaved, "rotary_interleaved", "a norm");
    const NormTypes& types = tensors_.types();
    if (on_cpu_) {
      require_support(descriptor.candidate <= 0, "candidate {} does not exist: the CPU has only 0",
                      descriptor.candidate);
      scratch_size_ = cpu::prepare_norm(types);
      max_workers_ = cpu::max_norm_workers();
      return;
    }
    const auto forward = norm_tilings(types, tensors_.aligned(), Pass::forward, target);
    const auto backward =
        has_backward_ ? norm_tilings(types, tensors_.aligned(), Pass::backward, target) : forward;
    const size_t candidate = std::max(descriptor.candidate, 0);
    const size_t candidates = std::max(forward.size(), backward.size());
    require_support(candidate < candidates, "candidate {} does not exist: this norm has 0 to {}", candidate,
                    candidates - 1);
    forward_ = forward.at(std::min(candidate, forward.size() - 1));
    forward_kernel_ = kernels_.add(norm_kernel(NormKernel::forward, types, forward_, target));
    if (tensors_.aligned() && !forward_.streams && !has_rare_tensors(types)) {
      plain_kernel_ = kernels_.add(norm_kernel(NormKernel::plain_forward, types, forward_, target));
    }
    if (!has_backward_) return;
    backward_ = backward.at(std::min(candidate, backward.size() - 1));
    backward_kernel_ = kernels_.add(norm_kernel(NormKernel::backward, types, backward_, target));
    sum_kernel_ = kernels_.add(sum_columns_kernel());
    max_workers_ = target.compute_units * backward_.resident;
  }

  std::string describe() const override {
    const NormTypes& types = tensors_.types();
    std::string text = fmt::format("{} of {}, hidden size {}", types.subtracts_mean ? "LayerNorm" : "RMSNorm",
                                   dtype_name(types.inputs[0]), types.hidden);
    if (on_cpu_) return text;
    text += "\nforward: " + forward_.describe();
    if (has_backward_)
      text += fmt::format("\nbackward: {}, up to {} workgroups", backward_.describe(), max_workers_);
    return text;
  }

  // The CPU's rows, then the partial sums.
  size_t workspace_size(Pass pass) const override {
    if (pass == Pass::forward) return scratch_size_;
    const NormTypes& types = tensors_.types();
    const auto absent =
        std::ranges::count(types.weights, kNoTensor) + std::ranges::count(types.biases, kNoTensor);
    return scratch_size_ + (kColumnSums - absent) * max_workers_ * partial_row_size();
  }

  void execute(Pass pass, const Call& call) const override {
    return pass == Pass::forward ? forward(call) : backward(call);
  }

 private:
  i64 partial_row_size() const { return round_up<i64>(tensors_.types().hidden * i64{sizeof(float)}, 64); }

  void forward(const Call& call) const {
    const NormParams params = tensors_.read_forward(call.tensors);
    if (on_cpu_) return cpu::norm(params, tensors_.types(), call.workspace);
    const int workgroups = divide_up(params.common.rows, forward_.teams);
    const Grid grid{static_cast<uint32_t>(std::min(workgroups, kNormGridWidth)),
                    static_cast<uint32_t>(divide_up(workgroups, kNormGridWidth))};
    const auto plain = plain_kernel_ >= 0 ? as_plain(params) : std::nullopt;
    if (!plain) return call.launch(forward_kernel_, grid, params);
    // Starting early pays between the matrix products of a large model's decoding, and costs time elsewhere.
    constexpr int kLeastEarlyHidden = 2048, kMostEarlyRows = 128;
    if (plain->hidden >= kLeastEarlyHidden && plain->rows <= kMostEarlyRows)
      return call.launch_early(plain_kernel_, grid, *plain);
    call.launch(plain_kernel_, grid, *plain);
  }

  // With no rows there are no workers, and the weight gradients are 0.
  void backward(const Call& call) const {
    SumColumnsParams totals{};
    NormBackwardParams params = tensors_.read_backward(call.tensors, totals);
    const NormCommon& common = params.common;
    const int tasks = on_cpu_ ? cpu::norm_workers_for(common) : divide_up(common.rows, backward_.teams);
    totals.workers = params.workers = std::min(tasks, max_workers_);
    totals.hidden = common.hidden;
    for (int sum = 0; sum < kColumnSums; ++sum) {
      if (!totals.sums[sum].total) continue;
      char* first = call.workspace + scratch_size_ + partial_row_size() * max_workers_ * totals.count;
      totals.sums[sum].partials = params.partials[sum] = {first, {partial_row_size(), sizeof(float)}};
      totals.sums[totals.count++] = totals.sums[sum];
    }
    if (on_cpu_) return cpu::norm_backward(params, totals, tensors_.types(), call.workspace);
    call.launch(backward_kernel_, {static_cast<uint32_t>(params.workers)}, params);
    call.launch_early(
        sum_kernel_,
        {static_cast<uint32_t>(divide_up(common.hidden, kSumColumns)), static_cast<uint32_t>(totals.count)},
        totals);
  }

  NormTensors tensors_;
  bool on_cpu_, has_backward_;
  size_t scratch_size_ = 0;
  int max_workers_ = 0;
  NormTiling forward_{}, backward_{};
  int forward_kernel_ = -1, plain_kernel_ = -1, backward_kernel_ = -1, sum_kernel_ = -1;
};

}  // namespace

std::unique_ptr<Operation> make_operation(const NormOptions& options, const Descriptor& descriptor,
                                          const Target& target) {
  return std::make_unique<Norm>(options, descriptor, target);
}

}  // namespace fattn

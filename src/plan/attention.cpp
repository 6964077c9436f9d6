#include "cpu/attention.h"

#include <fmt/core.h>

#include <optional>

#include "base/error.h"
#include "plan/append.h"
#include "plan/attention_tensors.h"
#include "plan/dropout_mask.h"
#include "plan/gpu_backward.h"
#include "plan/gpu_forward.h"

namespace fattn {
namespace {

class Attention final : public Operation {
 public:
  Attention(const AttentionOptions& options, const Descriptor& descriptor, const Target& target)
      : problem_(options, descriptor, target),
        signature_(descriptor, problem_.rules()),
        backward_signature_(descriptor, problem_.backward_rules()) {
    refuse_other_roles(descriptor, "attention", signature_, backward_signature_);
    if (problem_.has(FATTN_DROPOUT_MASK)) dropout_mask_.emplace(target, kernels_);
    if (problem_.appends()) append_.emplace(descriptor, problem_.types, problem_.aligned, target, kernels_);
    if (problem_.has(FATTN_ROTARY_COS)) {
      const int64_t elements = problem_.max_query_tokens() * options.heads * options.head_dim;
      rotated_query_bytes_ = round_up<int64_t>(elements * dtype_size(problem_.types.input), 256);
    }
    if (target.platform == Platform::cpu) {
      require_support(descriptor.candidate <= 0, "candidate {} does not exist: the CPU has 1",
                      descriptor.candidate);
      forward_bytes_ = cpu::prepare_attention(options);
      if (descriptor.backward) backward_bytes_ = cpu::prepare_attention_backward(options);
    } else {
      forward_bytes_ = gpu_.emplace(problem_, target, kernels_).workspace_size();
      if (descriptor.backward)
        backward_bytes_ = gpu_backward_.emplace(problem_, target, kernels_).workspace_size();
    }
  }

  std::string describe() const override {
    const AttentionOptions& options = problem_.options;
    return fmt::format("attention: {}, {} heads on {}, head sizes {} and {}, {}\n{}{}",
                       dtype_name(problem_.types.input), options.heads, options.kv_heads, options.head_dim,
                       options.value_dim, problem_.aligned ? "16-byte aligned" : "any layout",
                       gpu_ ? gpu_->describe() : "", gpu_backward_ ? gpu_backward_->describe() : "");
  }

  size_t workspace_size(Pass pass) const override {
    return pass == Pass::forward ? rotated_query_bytes_ + forward_bytes_ : backward_bytes_;
  }

  void execute(Pass pass, const Call& call) const override {
    if (pass == Pass::forward) {
      forward(call);
    } else {
      backward(call);
    }
  }

 private:
  void forward(const Call& call) const {
    const Tensors tensors(signature_, call.tensors);
    const AttentionTensors checked(problem_, tensors);
    AttentionParams params = checked.params();
    if (dropout_mask_) dropout_mask_->run(checked.dropout_mask_params(), call);
    if (append_) {
      const AppendParams append = checked.append_params(call.workspace);
      if (params.sequences > 0) append_->run(append, call);
      if (append.rotated_q) params.q = append.rotated_q;
    }
    if (params.sequences == 0 || params.queries.rows == 0) return;
    char* workspace = call.workspace + rotated_query_bytes_;
    if (gpu_) {
      gpu_->run(params, workspace, call);
    } else {
      cpu::attention(params, problem_.types, problem_.options, workspace);
    }
  }

  void backward(const Call& call) const {
    const Tensors tensors(backward_signature_, call.tensors);
    const BackwardParams params = AttentionTensors(problem_, tensors).backward_params();
    if (gpu_backward_) {
      gpu_backward_->run(params, call);
    } else {
      cpu::attention_backward(params, problem_.types, problem_.options, call.workspace);
    }
  }

  AttentionProblem problem_;
  Signature signature_, backward_signature_;
  std::optional<DropoutMask> dropout_mask_;
  std::optional<Append> append_;
  std::optional<GpuForward> gpu_;
  std::optional<GpuBackward> gpu_backward_;
  size_t rotated_query_bytes_ = 0;  // the workspace starts with these
  size_t forward_bytes_ = 0, backward_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Operation> make_operation(const AttentionOptions& options, const Descriptor& descriptor,
                                          const Target& target) {
  return std::make_unique<Attention>(options, descriptor, target);
}

}  // namespace fattn

#include <bit>

#include "cpu/attention.h"
#include "cpu/thread_pool.h"
#include "plan/streaming.h"

namespace fattn {
namespace {

class Merge final : public Operation {
 public:
  Merge(const MergeOptions& options, const Descriptor& descriptor, const Target& target)
      : value_dim_(static_cast<int>(options.value_dim)) {
    refuse_option(descriptor.backward, "backward", "merge");
    refuse_option(descriptor.dropout > 0, "dropout", "merge");
    refuse_option(descriptor.rotary_interleaved, "rotary_interleaved", "merge");
    require_support(descriptor.candidate <= 0, "candidate {} does not exist: merge has only 0",
                    descriptor.candidate);
    const RoleRule rules[] = {{FATTN_OUT_PARTS, true, floating_types(descriptor.dtype)},
                              {FATTN_LSE_PARTS, true, {FATTN_F32}},
                              {FATTN_OUT, true, floating_types(descriptor.dtype)},
                              {FATTN_LSE, false, {FATTN_F32}}};
    signature_ = Signature(descriptor, rules);
    refuse_other_roles(descriptor, "merge", signature_);
    aligned_ = descriptor.aligned && value_dim_ % 8 == 0;
    if (target.platform == Platform::cpu) {
      cpu::start_threads();
      return;
    }
    const int width = aligned_ ? 8 : 1;
    head_threads_ = static_cast<int>(std::bit_ceil<uint32_t>(std::min(value_dim_ / width, 64)));
    kernels_.add(KernelSource("fattn_merge", "kernels/merge.h", "MergeKernel", kStreamThreads)
                     .set_type("Part", kernel_type(signature_.dtype(FATTN_OUT_PARTS)))
                     .set_type("Output", kernel_type(signature_.dtype(FATTN_OUT)))
                     .set("kWidth", width)
                     .set("kHeadThreads", head_threads_));
  }

  std::string describe() const override {
    return fmt::format("merge of {} parts into {}, head size {}, {}",
                       dtype_name(signature_.dtype(FATTN_OUT_PARTS)), dtype_name(signature_.dtype(FATTN_OUT)),
                       value_dim_, aligned_ ? "aligned" : "any layout");
  }

  size_t workspace_size(Pass /*pass*/) const override { return 0; }

  void execute(Pass /*pass*/, const Call& call) const override {
    const Tensors tensors(signature_, call.tensors);
    const MergeParams params = read_params(tensors);
    const double count = 1.0 * params.batch * params.rows * params.heads;
    require(count <= kMaxTokens, "FATTN_OUT has {} heads over all its rows; the most is {}", count,
            kMaxTokens);
    if (aligned_) tensors.require_aligned({FATTN_OUT_PARTS, FATTN_OUT});
    if (call.gpu == nullptr) {
      return cpu::merge(params, signature_.dtype(FATTN_OUT_PARTS), signature_.dtype(FATTN_OUT));
    }
    const int per_workgroup = kStreamThreads / head_threads_;
    const int workgroups = workgroups_for(static_cast<int64_t>(count), per_workgroup);
    call.launch(0, {static_cast<uint32_t>(workgroups)},
                MergeLaunch{params, static_cast<int>(count), workgroups * per_workgroup});
  }

 private:
  MergeParams read_params(const Tensors& tensors) const {
    const fattn_tensor& given = tensors[FATTN_OUT_PARTS];
    require(
        given.rank >= 4,
        "FATTN_OUT_PARTS has rank {}; expected (parts, rows, heads, value_dim) with one or two axes of rows",
        given.rank);
    const bool batched = given.rank == 5;
    const Axis parts{"parts", given.shape[0]};
    const Axis batch = Axis{"batch", batched ? given.shape[1] : 1}.unless(!batched);
    const Axis rows{"rows", given.shape[given.rank - 3]};
    const Axis heads{"heads", given.shape[given.rank - 2]};
    const Axis channels{"value_dim", value_dim_};
    return {.out_parts = tensors.view(FATTN_OUT_PARTS, {parts, batch, rows, heads, channels}),
            .lse_parts = tensors.view(FATTN_LSE_PARTS, {parts, batch, rows, heads}),
            .out = tensors.output(FATTN_OUT, {batch, rows, heads, channels}),
            .lse = tensors.output(FATTN_LSE, {batch, rows, heads}),
            .parts = static_cast<int>(parts.size),
            .batch = static_cast<int>(batch.size),
            .rows = static_cast<int>(rows.size),
            .heads = static_cast<int>(heads.size),
            .value_dim = value_dim_};
  }

  Signature signature_;
  int value_dim_;
  bool aligned_ = false;
  int head_threads_ = 1;
};

}  // namespace

std::unique_ptr<Operation> make_operation(const MergeOptions& options, const Descriptor& descriptor,
                                          const Target& target) {
  return std::make_unique<Merge>(options, descriptor, target);
}

}  // namespace fattn

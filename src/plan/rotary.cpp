#include "cpu/rotary.h"

#include "cpu/thread_pool.h"
#include "plan/streaming.h"

namespace fattn {
namespace {

class Rotary final : public Operation {
 public:
  Rotary(const RotaryOptions& options, const Descriptor& descriptor, const Target& target)
      : options_(options), forward_(signature_for(descriptor, FATTN_X, FATTN_OUT)) {
    refuse_option(descriptor.dropout > 0, "dropout", "rotary");
    require_support(descriptor.candidate <= 0, "candidate {} does not exist: rotary has only 0",
                    descriptor.candidate);
    if (descriptor.backward) backward_ = signature_for(descriptor, FATTN_DOUT, FATTN_DX);
    refuse_other_roles(descriptor, "rotary", forward_, backward_);
    types_ = {descriptor.dtype, descriptor.dtype, forward_.dtype(FATTN_ROTARY_COS),
              descriptor.rotary_interleaved};
    aligned_ = descriptor.aligned && options.head_dim * dtype_size(descriptor.dtype) % 16 == 0;
    if (target.platform == Platform::cpu) {
      cpu::start_threads();
      return;
    }
    // Left alone, NVIDIA's compiler takes so many registers that too few loads are in flight.
    const int resident = target.platform != Platform::cuda ? 1 : types_.table == FATTN_F32 ? 3 : 5;
    kernels_.add(KernelSource("fattn_rotary", "kernels/rotary/kernels.h", "RotaryKernel", kStreamThreads)
                     .set_type("Input", kernel_type(types_.from))
                     .set_type("Table", kernel_type(types_.table))
                     .keep_resident(resident)
                     .set("kAligned", aligned_)
                     .set("kInterleaved", types_.interleaved));
  }

  std::string describe() const override {
    return fmt::format("{} rotary of {} with {} tables, head size {}, {}",
                       types_.interleaved ? "interleaved" : "split", dtype_name(types_.from),
                       dtype_name(types_.table), options_.head_dim, aligned_ ? "aligned" : "any layout");
  }

  size_t workspace_size(Pass /*pass*/) const override { return 0; }

  void execute(Pass pass, const Call& call) const override {
    const bool forward = pass == Pass::forward;
    const fattn_role input = forward ? FATTN_X : FATTN_DOUT;
    const fattn_role output = forward ? FATTN_OUT : FATTN_DX;
    const Tensors tensors(forward ? forward_ : backward_, call.tensors);
    RotaryParams p = read_params(tensors, input, output);
    p.direction = forward == options_.conjugate ? -1 : 1;
    if (aligned_) tensors.require_aligned({input, output});
    if (p.x.data == p.out.data && std::ranges::equal(p.x.strides, p.out.strides)) p.channels = 2 * p.pairs;
    if (call.gpu == nullptr) return cpu::rotary(p, types_);

    // Four floats already fill the widest access, and keep neighbouring threads on neighbouring memory.
    const int width = std::min({!aligned_                  ? 1
                                : types_.from == FATTN_F32 ? 4
                                                           : 8,
                                widest_run(p.cos, types_.table), widest_run(p.sin, types_.table)});
    const int heads = p.channels > 0 ? p.heads : 0;
    const TokenTiling tiling =
        tile_tokens(heads > 0 ? count_tokens(p.layout, p.sequences) : 0, heads, p.channels, p.pairs, width);
    call.launch_early(0, {static_cast<uint32_t>(workgroups_for(tiling))},
                      Tiled<RotaryParams, 1>{p, {tiling}});
  }

 private:
  static Signature signature_for(const Descriptor& descriptor, fattn_role input, fattn_role output) {
    const RoleRule rules[] = {{input, true, {descriptor.dtype}},
                              {output, true, {descriptor.dtype}},
                              {FATTN_ROTARY_COS, true, {descriptor.dtype, FATTN_F32}},
                              {FATTN_ROTARY_SIN, true, {descriptor.dtype_of(FATTN_ROTARY_COS)}},
                              {FATTN_ROTARY_OFFSETS, false, {FATTN_I32}},
                              {FATTN_CU_SEQLENS_Q, false, {FATTN_I32}}};
    return {descriptor, rules};
  }

  RotaryParams read_params(const Tensors& tensors, fattn_role input, fattn_role output) const {
    const bool packed = tensors.has(FATTN_CU_SEQLENS_Q);
    const Axis channels{"head_dim", options_.head_dim};
    RotaryParams p{};
    p.x = tensors.view(input,
                       {Axis::any("batch").unless(packed), Axis::any("rows"), Axis::any("heads"), channels});
    p.layout.starts = tensors.view(FATTN_CU_SEQLENS_Q, {Axis{"sequences + 1", 1, Axis::kAtLeast}});
    p.cos = tensors.view(FATTN_ROTARY_COS, {Axis::any("positions"), Axis::any("pairs")});

    const fattn_tensor& x = tensors[input];
    const Axis sequences{"sequences", packed ? tensors[FATTN_CU_SEQLENS_Q].shape[0] - 1 : x.shape[0]};
    const Axis rows{"rows", x.shape[x.rank - 3]};
    const Axis heads{"heads", x.shape[x.rank - 2]};
    const Axis positions{"positions", tensors[FATTN_ROTARY_COS].shape[0]};
    const Axis pairs{"pairs", tensors[FATTN_ROTARY_COS].shape[1]};
    p.out = tensors.output(output, {sequences.unless(packed), rows, heads, channels});
    p.sin = tensors.view(FATTN_ROTARY_SIN, {positions, pairs});
    p.offsets = tensors.view(FATTN_ROTARY_OFFSETS, {sequences.or_one()});

    p.layout.rows = static_cast<int>(rows.size);
    p.sequences = static_cast<int>(sequences.size);
    p.heads = static_cast<int>(heads.size);
    p.channels = static_cast<int>(channels.size);
    p.pairs = static_cast<int>(pairs.size);
    p.positions = static_cast<int>(positions.size);

    const int64_t tokens = count_tokens(p.layout, p.sequences);
    require(tokens <= kMaxTokens, "{} has {} rows in all; the most is {}", role_name(input), tokens,
            kMaxTokens);
    require(heads.size <= kMaxHeads, "{} has {} heads; the most is {}", role_name(input), heads.size,
            kMaxHeads);
    require(2 * pairs.size <= channels.size,
            "FATTN_ROTARY_COS has {} pairs; a head of size {} holds at most {}", pairs.size, channels.size,
            channels.size / 2);
    const int64_t needed = tokens == 0 ? 0 : packed ? 1 : rows.size;
    require(positions.size >= needed, "FATTN_ROTARY_COS has {} positions; {} needs at least {}",
            positions.size, role_name(input), needed);
    return p;
  }

  RotaryOptions options_;
  Signature forward_, backward_;
  cpu::MoveTypes types_{};
  bool aligned_ = false;
};

}  // namespace

std::unique_ptr<Operation> make_operation(const RotaryOptions& options, const Descriptor& descriptor,
                                          const Target& target) {
  return std::make_unique<Rotary>(options, descriptor, target);
}

}  // namespace fattn

// Builds descriptors from arbitrary arguments, plans them for every family, and offers each operation tensors
// of arbitrary shapes. Launches go to a GPU that does nothing, so only the host's checks and arithmetic run.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "api/handles.h"
#include "harness/idle_gpu.h"
#include "harness/problem.h"
#include "harness/roles.h"

namespace fattn {
namespace {

class Input {
 public:
  Input(const uint8_t* data, size_t size) : bytes_(data, size) {}

  bool empty() const { return bytes_.empty(); }

  uint8_t byte() {
    if (empty()) return 0;
    const uint8_t first = bytes_.front();
    bytes_ = bytes_.subspan(1);
    return first;
  }

  // Mostly small, since valid calls are made of small numbers; else next to a power of two, of either sign.
  int64_t integer() {
    const uint8_t kind = byte();
    if (kind < 192) return kind % 64;
    const uint64_t magnitude = (uint64_t{1} << byte() % 64) + kind % 3 - 1;
    return static_cast<int64_t>(kind < 240 ? magnitude : -magnitude);
  }

  float number() { return std::bit_cast<float>(uint32_t{byte()} << 24 | uint32_t{byte()} << 16); }
  fattn_dtype dtype() { return static_cast<fattn_dtype>(byte() % 16); }
  fattn_role role() { return static_cast<fattn_role>(byte() % kRoleLimit); }

 private:
  std::span<const uint8_t> bytes_;
};

void expect_clean(fattn_status status) {
  if (status == FATTN_INTERNAL_ERROR || (status != FATTN_OK && *fattn_last_error() == '\0')) abort();
}

fattn_status create(Input& in, fattn_desc** desc) {
  const auto dtype = in.dtype();
  const int64_t a = in.integer(), b = in.integer(), c = in.integer();
  switch (in.byte() % 8) {
    case 4: return fattn_merge_create(dtype, a, desc);
    case 5: return fattn_layer_norm_create(dtype, a, desc);
    case 6: return fattn_rms_norm_create(dtype, a, desc);
    case 7: return fattn_rotary_create(dtype, a, desc);
    default: return fattn_attention_create(dtype, a, b, c, desc);
  }
}

fattn_status set_something(Input& in, fattn_desc* desc) {
  constexpr fattn_status (*kFlags[])(fattn_desc*, int) = {fattn_desc_set_aligned,
                                                          fattn_desc_set_backward,
                                                          fattn_desc_set_deterministic,
                                                          fattn_desc_set_portable,
                                                          fattn_desc_set_rotary_interleaved,
                                                          fattn_desc_set_candidate,
                                                          fattn_attention_set_causal,
                                                          fattn_attention_set_top_left,
                                                          fattn_attention_set_splits,
                                                          fattn_attention_set_batch_invariant,
                                                          fattn_norm_set_zero_centered,
                                                          fattn_rotary_set_conjugate};
  constexpr fattn_status (*kNumbers[])(fattn_desc*, float) = {
      fattn_desc_set_dropout, fattn_attention_set_scale, fattn_attention_set_softcap, fattn_norm_set_epsilon};
  const uint8_t kind = in.byte() % 8, which = in.byte();
  switch (kind) {
    case 0: return fattn_attention_set_bounds(desc, in.integer(), in.integer(), in.integer(), in.integer());
    case 1: return kFlags[which % std::size(kFlags)](desc, static_cast<int>(in.integer()));
    case 2: return kNumbers[which % std::size(kNumbers)](desc, in.number());
    case 3: return fattn_attention_set_window(desc, in.integer(), in.integer());
    case 4:
      return (which % 2 ? fattn_attention_set_chunk : fattn_attention_set_value_dim)(desc, in.integer());
    default: return fattn_desc_set_tensor(desc, in.role(), in.dtype());
  }
}

// Arbitrary bytes never make a valid call, so most inputs start from one and spoil a few fields.
struct Sound {
  harness::Desc desc;
  std::vector<fattn_tensor> forward, backward;
};

const std::vector<Sound>& sound_calls() {
  static const auto calls = [] {
    alignas(256) static char memory[512];
    std::vector<Sound> made;
    for (const harness::Case& c : std::initializer_list<harness::Case>{
             {.queries = {3, 5},
              .alibi_rank = 2,
              .sinks = true,
              .bias = FATTN_F32,
              .mask = true,
              .segments = true},
             {.queries = {3, 5}, .packed_queries = true, .packed_keys = true, .causal = true},
             {.queries = {1, 1}, .keys = {300, 9}, .page_size = 16, .appended = {1, 1}, .rotary_dim = 32},
             {.keys = {300},
              .cache_dtype = FATTN_F8_E4M3FN,
              .descales = true,
              .batch_index = true,
              .leftpad = {2}},
             {.queries = {7}, .bias = FATTN_F32, .backward = true, .dbias = true},
             {.queries = {3, 5},
              .packed_queries = true,
              .packed_keys = true,
              .dropout = 0.5f,
              .backward = true}}) {
      harness::Problem problem(c);
      Sound& sound = made.emplace_back(Sound{problem.descriptor()});
      for (const auto& [role, tensor] : problem.tensors()) {
        sound.backward.emplace_back(tensor.on_host(role)).data = memory;
        if (!harness::is_gradient(role)) sound.forward.push_back(sound.backward.back());
      }
    }
    return made;
  }();
  return calls;
}

void spoil(Input& in, std::vector<fattn_tensor>& tensors) {
  while (!in.empty()) {
    fattn_tensor& tensor = tensors[in.byte() % tensors.size()];
    const int field = in.byte() % 15;
    if (field < 10) (field < 5 ? tensor.shape : tensor.strides)[field % 5] = in.integer();
    if (field == 10) tensor.rank = in.integer();
    if (field == 11) tensor.role = static_cast<int32_t>(in.integer());
    if (field == 12) tensor.dtype = static_cast<int32_t>(in.integer());
    if (field == 13) tensor.data = reinterpret_cast<void*>(uintptr_t{in.byte()} << 20 | in.byte() % 32);
    if (field == 14) {  // one size, in every tensor that has it
      const int64_t from = tensor.shape[in.byte() % FATTN_MAX_RANK], to = in.integer();
      for (fattn_tensor& each : tensors) std::ranges::replace(each.shape, from, to);
    }
  }
  // The library reads this one on the host, so a wild pointer there is the caller's fault.
  std::erase_if(tensors, [](const fattn_tensor& tensor) { return tensor.role == FATTN_RNG_STATE_HOST; });
}

void fuzz(Input in) {
  constexpr const char* kTargets[] = {"gfx942",  "gfx906",  "gfx908", "gfx950", "gfx1030",
                                      "gfx1100", "gfx1201", "sm_80",  "sm_90a", "cpu"};
  const fattn_device device{"", target_from_name(kTargets[in.byte() % std::size(kTargets)]), nullptr};
  fattn_desc* desc = nullptr;
  const Sound& sound = sound_calls()[in.byte() % sound_calls().size()];
  if (in.byte() % 4 == 0) {
    expect_clean(create(in, &desc));
  } else {
    desc = new fattn_desc(*sound.desc);
  }
  const harness::Desc owner(desc);
  if (!desc) return;
  for (int setters = in.byte() % 8; setters > 0; --setters) expect_clean(set_something(in, desc));

  const fattn_status supported = fattn_supported(&device, desc);
  expect_clean(supported);
  if (supported != FATTN_OK) return;
  const auto operation = make_operation(desc->descriptor, device.target);
  const Pass pass = desc->descriptor.backward && in.byte() % 2 ? Pass::backward : Pass::forward;
  operation->describe();
  if (operation->workspace_size(pass) > PTRDIFF_MAX) abort();
  if (device.target.platform == Platform::cpu) return;  // it would read the tensors

  harness::IdleGpu gpu(device.target);
  const std::vector<Function> functions(operation->kernels().size());
  std::vector<fattn_tensor> tensors = pass == Pass::forward ? sound.forward : sound.backward;
  spoil(in, tensors);
  const auto workspace = reinterpret_cast<char*>(uintptr_t{1} << 40);
  expect_clean(guarded([&] { operation->execute(pass, {tensors, workspace, nullptr, &gpu, functions}); }));
}

}  // namespace
}  // namespace fattn

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fattn::fuzz({data, size});
  return 0;
}

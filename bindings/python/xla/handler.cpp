// XLA's custom call into fattn_execute. Python plans a call while JAX traces it and registers it under a key,
// the call's only attribute. XLA supplies the buffers: arguments, then results, the last being the workspace.

#include <fattn.h>

#include <map>
#include <mutex>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "call_frame.h"

namespace fattn::xla {
namespace {

constexpr int32_t kCpu = -1;  // in place of a GPU's ordinal

struct Call {
  const fattn_plan* plan;
  bool backward;
  size_t workspace_size;
  std::vector<fattn_tensor> tensors;
};

// Entries are never removed, since a compiled program may run at any later time.
struct Registry {
  std::shared_mutex mutex;
  std::map<std::pair<int64_t, int32_t>, Call> calls;
};

Registry& registry() {
  static auto* const instance = new Registry;  // XLA's threads outlive static destructors
  return *instance;
}

void* error(const CallFrame& frame, const char* message) {
  ErrorArguments arguments{sizeof(ErrorArguments), nullptr, message, kInvalidArgument};
  return frame.api->create_error(&arguments);
}

// At registration XLA calls the handler once to ask what it is.
bool answer_metadata_query(const CallFrame& frame) {
  if (frame.extension == nullptr || frame.extension->type != kMetadataExtension) return false;
  Metadata& metadata = *reinterpret_cast<MetadataExtension*>(frame.extension)->metadata;
  // XLA refuses minor versions newer than its own and, in time, old ones. Minor versions only add fields.
  const int minor_version = frame.api != nullptr ? frame.api->version.minor_version : 1;
  metadata.version = {sizeof(Version), nullptr, 0, minor_version};
  metadata.traits = kCommandBufferCompatible;
  return true;
}

void* execute(const CallFrame& frame, int32_t device, void* stream) {
  const int64_t key = *static_cast<const int64_t*>(frame.attributes.scalars[0]->value);
  std::shared_lock lock(registry().mutex);
  const auto found = registry().calls.find({key, device});
  if (found == registry().calls.end()) {
    return error(frame, "fattn has no plan for this call on this device: trace the function in this process");
  }
  const Call& call = found->second;
  lock.unlock();

  std::vector<fattn_tensor> tensors = call.tensors;
  auto tensor = tensors.begin();
  for (int64_t i = 0; i < frame.arguments.size; ++i) (tensor++)->data = frame.arguments.buffers[i]->data;
  for (int64_t i = 0; i + 1 < frame.results.size; ++i) (tensor++)->data = frame.results.buffers[i]->data;
  void* workspace = frame.results.buffers[frame.results.size - 1]->data;
  const auto run = call.backward ? fattn_execute_backward : fattn_execute;
  const fattn_status status =
      run(call.plan, tensors.data(), tensors.size(), workspace, call.workspace_size, stream);
  return status == FATTN_OK ? nullptr : error(frame, fattn_last_error());
}

}  // namespace

extern "C" {

[[gnu::visibility("default")]] void fattn_xla_register(int64_t key, int32_t device, const fattn_plan* plan,
                                                       int backward, size_t workspace_size,
                                                       const fattn_tensor* tensors, size_t count) noexcept {
  const std::unique_lock lock(registry().mutex);
  registry().calls.try_emplace({key, device},
                               Call{plan, backward != 0, workspace_size, {tensors, tensors + count}});
}

[[gnu::visibility("default")]] void* fattn_xla_cpu(const CallFrame* frame) noexcept {
  return answer_metadata_query(*frame) ? nullptr : execute(*frame, kCpu, nullptr);
}

// Serves ROCm and CUDA alike: libfattn takes either's stream as it is.
[[gnu::visibility("default")]] void* fattn_xla_gpu(const CallFrame* frame) noexcept {
  if (answer_metadata_query(*frame)) return nullptr;
  Query<void*> stream{sizeof(stream), nullptr, frame->context, nullptr};
  Query<int32_t> ordinal{sizeof(ordinal), nullptr, frame->context, 0};
  if (void* failure = frame->api->get_stream(&stream)) return failure;
  if (void* failure = frame->api->get_device_ordinal(&ordinal)) return failure;
  return execute(*frame, ordinal.answer, stream.answer);
}

}  // extern "C"

}  // namespace fattn::xla

// Capture and replay, with the graph calls of the runtime that the library has loaded.

#include <dlfcn.h>

#include <string_view>

#include "support.h"

using namespace fattn::harness;

namespace {

template <class... Arguments>
void call_runtime(const char* hip_name, const char* cuda_name, Arguments... arguments) {
  const bool hip = std::string_view(fattn_device_name(test_device())).starts_with("hip");
  const char* name = hip ? hip_name : cuda_name;
  if (name == nullptr) return;
  void* library = dlopen(hip ? "libamdhip64.so.7" : "libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) library = dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD);
  INFO(name);
  REQUIRE(library != nullptr);
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  REQUIRE(function != nullptr);
  REQUIRE(function(arguments...) == 0);
}

// The runtime fails the capture on an allocation, a synchronisation or a launch on another stream.
class Graph {
 public:
  explicit Graph(Call& call) : call_(call), stream_(make_stream(test_device())) {
    void* context = nullptr;
    call_runtime(nullptr, "cuStreamGetCtx", stream_.get(), &context);
    call_runtime(nullptr, "cuCtxSetCurrent", context);
    constexpr int kGlobalCaptureMode = 0;
    void* graph = nullptr;
    call.upload();
    call_runtime("hipStreamBeginCapture", "cuStreamBeginCapture_v2", stream_.get(), kGlobalCaptureMode);
    call.launch(stream_.get());
    call_runtime("hipStreamEndCapture", "cuStreamEndCapture", stream_.get(), &graph);
    call_runtime("hipGraphInstantiateWithFlags", "cuGraphInstantiateWithFlags", &executable_, graph, 0ULL);
    call_runtime("hipGraphDestroy", "cuGraphDestroy", graph);
  }
  Graph(const Graph&) = delete;
  ~Graph() noexcept(false) { call_runtime("hipGraphExecDestroy", "cuGraphExecDestroy", executable_); }

  // Runs on what the problem's tensors hold now.
  void replay() {
    call_.upload();
    call_runtime("hipGraphLaunch", "cuGraphLaunch", executable_, stream_.get());
    call_.download(stream_.get());
    report(call_.verdict());
  }

 private:
  Call& call_;
  Stream stream_;
  void* executable_ = nullptr;
};

Problem on_gpu(const Case& c) {
  if (is_cpu(test_device())) SKIP("the CPU device has no graphs");
  return Problem(configured(c));
}

}  // namespace

TEST_CASE("A graph replays with other lengths", "[serving][graph]") {
  Problem p = on_gpu({.keys = {2048}});
  p.tensors().try_emplace(FATTN_SEQUSED_K, FATTN_I32, std::vector<int64_t>{1}).first->second.set({0}, 2048);
  p.fill(FATTN_Q, 0);
  p.fill(FATTN_V, [](Position at) { return at.row >= 750 ? 1 : 0; });
  p[FATTN_SEQUSED_K].set({0}, 1);
  Call call(test_device(), p);
  Graph graph(call);
  for (const auto& [length, out] : {std::pair{1500, 0.5}, {0, 0.0}}) {
    p[FATTN_SEQUSED_K].set({0}, length);
    graph.replay();
    check_rows(p, FATTN_OUT, 0, {out});
  }
}

TEST_CASE("Capture on a stream that the plan has never used", "[serving][graph]") {
  Problem p = on_gpu({.keys = {40}, .page_size = 16});
  average_key_index(p);
  Call call(test_device(), p);
  call.run(make_stream(test_device()).get());
  Graph(call).replay();
  check_rows(p, FATTN_OUT, 0, {19.5});
}

TEST_CASE("A graph decodes step after step, and takes another mix of requests", "[serving][graph]") {
  Problem p = on_gpu({.heads = 4,
                      .kv_heads = 2,
                      .queries = {40, 1, 1},
                      .keys = {200, 14, 600},
                      .packed_queries = true,
                      .causal = true,
                      .page_size = 16,
                      .appended = {40, 1, 1},
                      .rotary_dim = 64});
  Call call(test_device(), p);
  Graph graph(call);
  graph.replay();
  p[FATTN_SEQUSED_K].set({1}, 15);
  graph.replay();
  const int starts[] = {0, 1, 1, 30}, lengths[] = {239, 16, 70};
  for (const fattn_role role : {FATTN_CU_SEQLENS_Q, FATTN_CU_SEQLENS_NEW})
    p[role].fill([&](const Index& i) { return starts[i[0]]; });
  p[FATTN_SEQUSED_K].fill([&](const Index& i) { return lengths[i[0]]; });
  graph.replay();
}

TEST_CASE("The dropout state is read when the kernel runs", "[dropout][backward][graph]") {
  Problem p = on_gpu({.queries = {64}, .dropout = 0.5F, .backward = true});
  Call call(test_device(), p);
  Graph graph(call);
  const auto mask_at = [&](int offset) {
    p[FATTN_RNG_STATE].set({1}, offset);
    graph.replay();
    return p[FATTN_DROPOUT_MASK].all_bits();
  };
  const auto first = mask_at(0);
  CHECK((mask_at(4) != first));
  CHECK((mask_at(0) == first));
}

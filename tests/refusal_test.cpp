// Bad input gets a status and a message that names the cause, and nothing is launched.

#include <cmath>

#include "harness/roles.h"
#include "support.h"

using namespace fattn::harness;

namespace {

constexpr fattn_status kInvalid = FATTN_INVALID_ARGUMENT;
using Words = std::vector<std::string>;
using Arguments = std::vector<fattn_tensor>;

// A call that is sound until a test alters it.
struct SoundCall {
  explicit SoundCall(const Case& c) : problem(configured(c)), call(test_device(), problem) { call.upload(); }

  void refuses(const Words& words, const std::function<void(Arguments&)>& alter) const {
    Arguments tensors = call.arguments();
    alter(tensors);
    check_refusal(execute(call, tensors), kInvalid, words);
  }

  void check_untouched_and_usable() {
    call.download();
    for (const auto& [role, tensor] : problem.tensors()) CHECK(tensor.stray_writes() == "");
    call.run();
    report(call.verdict());
  }

  Problem problem;
  Call call;
};

// The support query and planning agree.
void check_not_planned(const Desc& desc, const Words& words) {
  const fattn_status status = fattn_supported(test_device(), desc.get());
  check_refusal(status, status == kInvalid ? kInvalid : FATTN_UNSUPPORTED, words);
  fattn_plan* plan = nullptr;
  check_refusal(fattn_plan_create(test_device(), desc.get(), &plan), status, words);
  CHECK(Plan(plan) == nullptr);
}

void check_not_planned(const Case& c, const Words& words, std::optional<fattn_role> without = {}) {
  Problem problem(c);
  if (without) problem.tensors().erase(*without);
  check_not_planned(problem.descriptor(), words);
}

}  // namespace

TEST_CASE("Bad heads and head sizes", "[refusal]") {
  fattn_desc* desc = nullptr;
  check_refusal(fattn_attention_create(FATTN_BF16, 6, 4, 64, &desc), kInvalid, {"heads", "6", "4"});
  check_refusal(fattn_attention_create(FATTN_BF16, 4, 0, 64, &desc), kInvalid, {"kv_heads"});
  check_refusal(fattn_attention_create(FATTN_BF16, 4, 4, 0, &desc), kInvalid, {"head_dim"});
  for (const int size : {257, 384, 512}) {
    check_refusal(fattn_attention_create(FATTN_BF16, 4, 4, size, &desc), FATTN_UNSUPPORTED,
                  {std::to_string(size), "256"});
  }
  CHECK(desc == nullptr);
}

TEST_CASE("Bad options", "[refusal]") {
  const Desc owner = Problem({}).descriptor();
  fattn_desc* desc = owner.get();
  check_refusal(fattn_attention_set_scale(desc, NAN), kInvalid, {"scale"});
  check_refusal(fattn_attention_set_softcap(desc, -1), kInvalid, {"softcap", "-1"});
  check_refusal(fattn_attention_set_window(desc, -2, 0), kInvalid, {"left", "-2"});
  check_refusal(fattn_attention_set_chunk(desc, -1), kInvalid, {"chunk"});
  check_refusal(fattn_attention_set_splits(desc, 129), kInvalid, {"splits", "128"});
  check_refusal(fattn_desc_set_dropout(desc, 1), kInvalid, {"dropout"});
  check_refusal(fattn_attention_set_bounds(desc, 1, 1, INT64_MAX, 0), kInvalid, {"max_key_length"});
  check_refusal(fattn_attention_set_bounds(desc, -1, 1, 1, 0), kInvalid, {"max_sequences"});
  CHECK(fattn_supported(test_device(), desc) == FATTN_OK);
}

TEST_CASE("Options that do not go together", "[refusal]") {
  fattn_desc* unbounded = nullptr;
  succeed(fattn_attention_create(FATTN_BF16, 2, 2, 64, &unbounded));
  check_not_planned(Desc(unbounded), {"bounds"});
  check_not_planned({.dtype = FATTN_I32}, {"i32"});
  check_not_planned({.out_dtype = FATTN_F16}, {"FATTN_OUT", "f16"});
  check_not_planned({.segments = true}, {"FATTN_SEGMENT_IDS_K"}, FATTN_SEGMENT_IDS_K);
  check_not_planned({.appended = {1}}, {"FATTN_V_NEW"}, FATTN_V_NEW);
  check_not_planned({.appended = {1}}, {"FATTN_SEQUSED_K"}, FATTN_SEQUSED_K);
  check_not_planned({.appended = {1}, .rotary_dim = 8}, {"FATTN_ROTARY_SIN"}, FATTN_ROTARY_SIN);
  check_not_planned({.rotary_interleaved = true}, {"interleaved"});
  check_not_planned({.packed_keys = true, .page_size = 16}, {"FATTN_PAGE_TABLE"});
}

TEST_CASE("Dropout needs a state", "[refusal][dropout]") {
  check_not_planned({.dropout = 0.5F}, {"FATTN_RNG_STATE"}, FATTN_RNG_STATE);
}

TEST_CASE("Backward refuses what has no gradient", "[refusal][backward]") {
  check_not_planned({.page_size = 16, .backward = true}, {"backward", "FATTN_PAGE_TABLE"});
  check_not_planned({.cache_dtype = FATTN_F8_E5M2, .backward = true}, {"backward", "8"});
  check_not_planned({.appended = {1}, .backward = true}, {"backward", "FATTN_K_NEW"});
  check_not_planned({.lse = false, .backward = true}, {"FATTN_LSE"});
  check_not_planned({.backward = true, .dbias = true}, {"FATTN_BIAS"});
  check_not_planned({.backward = true, .dsinks = true}, {"FATTN_SINKS"});
}

TEST_CASE("Bad tensors", "[refusal]") {
  SoundCall sound({.heads = 4, .kv_heads = 2, .queries = {70, 70}, .keys = {90, 90}});
  sound.refuses({"FATTN_K", "null"}, [](Arguments& a) { argument(a, FATTN_K).data = nullptr; });
  sound.refuses({"FATTN_LSE", "missing"}, [](Arguments& a) { a.pop_back(); });
  sound.refuses({"FATTN_Q", "twice"}, [](Arguments& a) { a.push_back(argument(a, FATTN_Q)); });
  sound.refuses({"FATTN_SINKS"}, [](Arguments& a) { argument(a, FATTN_LSE).role = FATTN_SINKS; });
  sound.refuses({"role", "999"}, [](Arguments& a) { argument(a, FATTN_LSE).role = 999; });
  sound.refuses({"FATTN_V", "f32", "bf16"}, [](Arguments& a) { argument(a, FATTN_V).dtype = FATTN_F32; });
  sound.refuses({"FATTN_Q", "rank"}, [](Arguments& a) { argument(a, FATTN_Q).rank = 6; });
  sound.refuses({"FATTN_OUT", "stride 0"}, [](Arguments& a) { argument(a, FATTN_OUT).strides[1] = 0; });
  sound.refuses({"FATTN_K", "stride"}, [](Arguments& a) { argument(a, FATTN_K).strides[0] = INT64_MAX - 7; });
  sound.refuses({"FATTN_V", "-1"}, [](Arguments& a) { argument(a, FATTN_V).shape[1] = -1; });

  // Each axis of each tensor is tied to the plan or to another tensor.
  const Arguments sound_arguments = sound.call.arguments();
  for (size_t i = 0; i < sound_arguments.size(); ++i) {
    for (int axis = 0; axis < sound_arguments[i].rank; ++axis) {
      CAPTURE(sound_arguments[i].role, axis);
      sound.refuses({"FATTN_"}, [&](Arguments& a) { --a[i].shape[axis]; });
    }
    sound.refuses({"FATTN_"}, [&](Arguments& a) { --a[i].rank; });
  }
  sound.check_untouched_and_usable();
}

TEST_CASE("A broken alignment promise", "[refusal]") {
  SoundCall sound({.queries = {70, 70}});
  for (const fattn_role role : {FATTN_Q, FATTN_K, FATTN_V, FATTN_OUT}) {
    const Words words{"FATTN_" + name_of(role), "fattn_desc_set_aligned"};
    sound.refuses(words, [&](Arguments& a) {
      argument(a, role).data = static_cast<char*>(argument(a, role).data) + 2;
    });
    sound.refuses(words, [&](Arguments& a) { argument(a, role).strides[1] += 4; });
    sound.refuses(words, [&](Arguments& a) { argument(a, role).strides[3] = 2; });
  }
  sound.check_untouched_and_usable();
}

TEST_CASE("A call past the plan's bounds", "[refusal]") {
  const auto refused = [](bool packed, int64_t Problem::* bound, const char* name) {
    Problem p(configured({.queries = {70, 70}, .packed_queries = packed, .packed_keys = packed}));
    --(p.*bound);
    Call call(test_device(), p);
    call.upload();
    check_refusal(execute(call, call.arguments()), kInvalid, {name, "bound of " + std::to_string(p.*bound)});
    call.download();
    CHECK(p[FATTN_OUT].stray_writes() == "");
  };
  refused(false, &Problem::max_sequences, "sequences");
  refused(false, &Problem::max_query_length, "FATTN_Q");
  refused(false, &Problem::max_key_length, "FATTN_K");
  refused(true, &Problem::max_sequences, "sequences");
  refused(true, &Problem::max_tokens, "tokens");
}

TEST_CASE("A refused call appends nothing", "[refusal][serving]") {
  SoundCall sound({.heads = 4,
                   .kv_heads = 2,
                   .queries = {1, 1},
                   .keys = {300, 20},
                   .page_size = 16,
                   .appended = {1, 1},
                   .rotary_dim = 64,
                   .splits = 3});
  sound.refuses({"FATTN_OUT"}, [](Arguments& a) { argument(a, FATTN_OUT).shape[2] = 3; });
  sound.refuses({"FATTN_PAGE_TABLE"}, [](Arguments& a) { argument(a, FATTN_PAGE_TABLE).shape[0] = 1; });
  sound.refuses({"FATTN_SEQUSED_K"}, [](Arguments& a) { argument(a, FATTN_SEQUSED_K).shape[0] = 1; });
  sound.refuses({"FATTN_V_NEW"}, [](Arguments& a) { argument(a, FATTN_V_NEW).shape[1] = 2; });
  sound.refuses({"FATTN_ROTARY"}, [](Arguments& a) {
    argument(a, FATTN_ROTARY_COS).shape[1] = argument(a, FATTN_ROTARY_SIN).shape[1] = 33;
  });

  const Arguments tensors = sound.call.arguments();
  const Buffer& workspace = sound.call.workspace();
  const auto with_workspace = [&](char* data, size_t size) {
    return fattn_execute(sound.call.plan(), tensors.data(), tensors.size(), data, size, nullptr);
  };
  REQUIRE(workspace.size() > 0);
  check_refusal(with_workspace(workspace.data(), workspace.size() - 1), kInvalid,
                {"workspace", std::to_string(workspace.size())});
  check_refusal(with_workspace(nullptr, workspace.size()), kInvalid, {"workspace", "NULL"});
  check_refusal(with_workspace(workspace.data() + 4, workspace.size()), kInvalid, {"workspace", "16"});
  check_refusal(
      fattn_execute_backward(sound.call.plan(), tensors.data(), tensors.size(), nullptr, 0, nullptr),
      kInvalid, {"fattn_desc_set_backward"});
  sound.check_untouched_and_usable();
}

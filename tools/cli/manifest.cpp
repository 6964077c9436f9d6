#include "cli/manifest.h"

#include "api/handles.h"
#include "api/manifest_writer.h"
#include "cli/json.h"
#include "harness/library.h"
#include "plan/tensors.h"

namespace fattn::cli {
namespace {

// Builds a descriptor through the C ABI, which checks every value. A field is named as its setter is.
class PlanReader {
 public:
  explicit PlanReader(const Field& plan) : plan_(plan), dtype_(plan.get("dtype").dtype()) {}

  Descriptor read() {
    const auto field = plan_.find("operation");
    const std::string operation = field ? lower_case(field->text()) : "attention";
    if (operation == "attention") {
      read_attention();
    } else if (operation == "merge") {
      create(fattn_merge_create, "value_dim");
    } else if (operation == "layer_norm" || operation == "rms_norm") {
      create(operation == "rms_norm" ? fattn_rms_norm_create : fattn_layer_norm_create, "hidden_size");
      number("epsilon", fattn_norm_set_epsilon);
      flag("zero_centered", fattn_norm_set_zero_centered);
    } else if (operation == "rotary") {
      create(fattn_rotary_create, "head_dim");
      flag("conjugate", fattn_rotary_set_conjugate);
    } else {
      field->refuse("expected attention, merge, layer_norm, rms_norm or rotary");
    }
    read_tensors();
    flag("aligned", fattn_desc_set_aligned);
    flag("backward", fattn_desc_set_backward);
    flag("deterministic", fattn_desc_set_deterministic);
    flag("rotary_interleaved", fattn_desc_set_rotary_interleaved);
    flag("portable", fattn_desc_set_portable);
    number("dropout", fattn_desc_set_dropout);
    integer("candidate", fattn_desc_set_candidate);
    plan_.refuse_unknown_members();
    return desc_->descriptor;
  }

 private:
  void create(fattn_status (*create)(fattn_dtype, int64_t, fattn_desc**), const char* size) {
    fattn_desc* desc = nullptr;
    plan_.accept(create(dtype_, plan_.get(size).integer(), &desc));
    desc_.reset(desc);
  }

  void flag(const char* name, fattn_status (*set)(fattn_desc*, int)) {
    if (const auto field = plan_.find(name)) field->accept(set(desc_.get(), field->flag()));
  }

  void number(const char* name, fattn_status (*set)(fattn_desc*, float)) {
    if (const auto field = plan_.find(name)) field->accept(set(desc_.get(), field->number()));
  }

  template <class Integer>
  void integer(const char* name, fattn_status (*set)(fattn_desc*, Integer)) {
    using Limits = std::numeric_limits<Integer>;
    if (const auto field = plan_.find(name)) {
      field->accept(set(desc_.get(), static_cast<Integer>(field->integer(Limits::min(), Limits::max()))));
    }
  }

  void read_attention() {
    fattn_desc* desc = nullptr;
    const Field heads = plan_.get("heads");
    plan_.accept(fattn_attention_create(dtype_, heads.integer(),
                                        plan_.find("kv_heads").value_or(heads).integer(),
                                        plan_.get("head_dim").integer(), &desc));
    desc_.reset(desc);
    if (const auto field = plan_.find("bounds")) {
      const auto bounds = field->items(4);
      field->accept(fattn_attention_set_bounds(desc, bounds[0].integer(), bounds[1].integer(),
                                               bounds[2].integer(), bounds[3].integer()));
    }
    if (const auto field = plan_.find("window")) {
      const auto sides = field->items(2);
      field->accept(fattn_attention_set_window(desc, sides[0].integer(), sides[1].integer()));
    }
    integer("value_dim", fattn_attention_set_value_dim);
    number("scale", fattn_attention_set_scale);
    number("softcap", fattn_attention_set_softcap);
    flag("causal", fattn_attention_set_causal);
    flag("top_left", fattn_attention_set_top_left);
    integer("chunk", fattn_attention_set_chunk);
    integer("splits", fattn_attention_set_splits);
    flag("batch_invariant", fattn_attention_set_batch_invariant);
  }

  void read_tensors() {
    const auto tensors = plan_.find("tensors");
    if (!tensors) return;
    for (const auto& [name, field] : tensors->members()) {
      const std::string word = manifest_word(name.c_str());
      int role = 0;
      while (role < kRoleLimit && !(role_name(role) && manifest_word(role_name(role)) == word)) ++role;
      if (role == kRoleLimit) field.refuse("unknown tensor; use a role of fattn.h, such as page_table");
      field.accept(fattn_desc_set_tensor(desc_.get(), static_cast<fattn_role>(role), field.dtype()));
    }
  }

  const Field& plan_;
  fattn_dtype dtype_;
  harness::Desc desc_;
};

}  // namespace

std::vector<WantedPlan> parse_manifest(const std::string& text, const std::string& file) {
  std::vector<WantedPlan> plans;
  const auto values = parse_json_values(text, file);
  for (const auto& [value, line] : values) {
    const Field root(value, values.size() == 1 ? file : fmt::format("{}: line {}", file, line));
    for (const Field& plan : value.is_array() ? root.items() : std::vector{root}) {
      plans.push_back({PlanReader(plan).read(), plan.place()});
    }
  }
  require(!plans.empty(), "{}: the manifest has no plans", file);
  return plans;
}

}  // namespace fattn::cli

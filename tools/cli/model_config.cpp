#include "cli/model_config.h"

#include <algorithm>

#include "base/error.h"
#include "cli/json.h"
#include "plan/descriptor.h"

namespace fattn::cli {
namespace {

using Names = std::initializer_list<const char*>;

// transformers saves only the fields of a nested config that differ from its class's defaults.
struct ClassDefaults {
  std::string_view model_type;
  int64_t heads, hidden_size, head_dim;
};
constexpr ClassDefaults kClassDefaults[] = {
    {"llama", 32, 4096, 0},
    {"mistral", 32, 4096, 0},
    {"gemma", 16, 3072, 256},
    {"gemma2", 8, 2304, 256},
    {"gemma3_text", 8, 2304, 256},
    {"clip_text_model", 8, 512, 0},
    {"clip_vision_model", 12, 768, 0},
    {"siglip_text_model", 12, 768, 0},
    {"siglip_vision_model", 12, 768, 0},
};

std::optional<Field> first_of(const Field& section, Names names) {
  for (const char* name : names) {
    if (auto field = section.find(name)) return field;
  }
  return std::nullopt;
}

int64_t size_or(const Field& section, Names names, int64_t otherwise) {
  const auto field = first_of(section, names);
  return field ? field->integer(0, kMaxTokens) : otherwise;
}

bool flag_or(const Field& section, const char* name, bool otherwise) {
  const auto field = section.find(name);
  return field ? field->flag() : otherwise;
}

std::string model_type(const Field& section) {
  const auto field = section.find("model_type");
  return field ? lower_case(field->text()) : "";
}

// Nothing if the section describes no attention.
std::optional<Layer> read_shape(const Field& section) {
  const auto* known = std::ranges::find(kClassDefaults, model_type(section), &ClassDefaults::model_type);
  const ClassDefaults defaults = known == std::end(kClassDefaults) ? ClassDefaults{} : *known;
  Layer layer;
  layer.heads = size_or(section,
                        {"num_attention_heads", "num_heads", "n_head", "n_heads", "attention_heads",
                         "encoder_attention_heads", "decoder_attention_heads"},
                        defaults.heads);
  if (layer.heads == 0) return std::nullopt;

  const bool multi_query =
      flag_or(section, "multi_query", false) && !flag_or(section, "new_decoder_architecture", false);
  layer.kv_heads =
      multi_query ? 1 : size_or(section, {"num_key_value_heads", "num_kv_heads", "n_head_kv"}, 0);
  layer.dim = size_or(section, {"head_dim", "d_kv", "kv_channels"}, defaults.head_dim);
  if (const int64_t plain = size_or(section, {"qk_nope_head_dim"}, 0)) {  // latent attention, expanded
    layer.dim = plain + size_or(section, {"qk_rope_head_dim"}, 0);
  }
  if (layer.dim == 0) {
    // Where both are given, as in Qwen2-VL's vision tower, hidden_size is that of the projected output.
    const int64_t width =
        size_or(section, {"embed_dim", "hidden_size", "n_embd", "d_model", "dim"}, defaults.hidden_size);
    if (width == 0)
      section.refuse("neither head_dim nor hidden_size is given; use --heads and --dim instead");
    if (width % layer.heads != 0) {
      section.refuse(fmt::format(
          "the hidden size {} is not divisible by the {} heads, and head_dim is absent", width, layer.heads));
    }
    layer.dim = width / layer.heads;
  }
  layer.value_dim = size_or(section, {"v_head_dim"}, 0);
  if (const auto cap = section.find("attn_logit_softcapping")) layer.softcap = cap->number();
  return layer;
}

// A config does not say reliably which layers are causal or local, so every kind that it allows is listed.
void add_kinds(const Field& section, ModelLayer global, bool is_text, std::vector<ModelLayer>& layers) {
  const std::string type = model_type(section);
  global.sinks = type == "gpt_oss";
  global.alibi = type == "bloom" || type == "mpt" || flag_or(section, "alibi", false);
  global.relative_bias = section.find("relative_attention_num_buckets").has_value();
  const bool slides = flag_or(section, "use_sliding_window", true);
  const int64_t window = slides ? size_or(section, {"sliding_window", "local_attention"}, 0) : 0;
  const int64_t chunk = size_or(section, {"attention_chunk_size"}, 0);
  for (const bool causal : {false, true}) {
    if (causal && !is_text) continue;
    global.layer.causal = causal;
    layers.push_back(global);
    if (window > 0) layers.emplace_back(global).layer.window = {window - 1, window - 1};
    if (chunk > 0) layers.emplace_back(global).chunk = chunk;
  }
}

void read_section(const Field& section, std::optional<fattn_dtype> dtype, bool is_text,
                  std::vector<ModelLayer>& layers) {
  if (const auto field = first_of(section, {"dtype", "torch_dtype"}); field && field->json() != "auto") {
    if (const fattn_dtype stored = field->dtype(); stored == FATTN_F16 || stored == FATTN_BF16)
      dtype = stored;
  }
  if (const auto layer = read_shape(section)) {
    add_kinds(section, {.layer = *layer, .dtype = dtype, .origin = section.place()}, is_text, layers);
  }
  for (const auto& [name, field] : section.members()) {
    if (!field.json().is_object() || !(name.ends_with("_config") || name == "encoder" || name == "decoder"))
      continue;
    const bool is_tower = name.starts_with("vis") || name.starts_with("audio") || name == "encoder";
    const size_t before = layers.size();
    read_section(field, dtype, is_text && !is_tower, layers);
    if (layers.size() == before && (name == "text_config" || name == "vision_config")) {
      field.refuse("num_attention_heads is absent and its default is unknown; use --heads and --dim instead");
    }
  }
}

// Python writes these two words, which JSON lacks, as in the time_step_limit of hybrid models. No field that
// is read here accepts their stand-ins.
std::string with_finite_numbers(std::string text) {
  for (const auto& [word, number] :
       {std::pair<std::string_view, const char*>{"Infinity", "1.000e99"}, {"NaN", "[ ]"}}) {
    for (size_t at = text.find(word); at != text.npos; at = text.find(word, at))
      text.replace(at, word.size(), number);
  }
  return text;
}

}  // namespace

std::vector<ModelLayer> parse_model_config(const std::string& text, const std::string& file) {
  const Json document = parse_json(with_finite_numbers(text), file);
  std::vector<ModelLayer> layers;
  read_section(Field(document, file), std::nullopt, true, layers);
  require(!layers.empty(), "{}: no num_attention_heads was found; is this a model's config.json?", file);
  return layers;
}

}  // namespace fattn::cli

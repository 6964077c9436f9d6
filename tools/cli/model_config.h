#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "fattn.h"

namespace fattn::cli {

// One kind of attention layer of a model.
struct ModelLayer {
  Layer layer;
  std::optional<fattn_dtype> dtype;  // if the model is stored in a 16-bit type
  int64_t chunk = 0;
  bool sinks = false, alibi = false;
  bool relative_bias = false;
  std::string origin;
};

// The layers of a Hugging Face config.json: of its text, vision and audio parts, both global and local.
std::vector<ModelLayer> parse_model_config(const std::string& text, const std::string& file);

}  // namespace fattn::cli

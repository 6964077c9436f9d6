#pragma once

#include "fattn.h"

namespace fattn {

// The element types of an attention call, which AttentionParams does not carry.
struct AttentionTypes {
  fattn_dtype input;  // Q, and new keys and values
  fattn_dtype cache;  // K and V
  fattn_dtype output;
  fattn_dtype bias;  // meaningful only with that tensor, as is `rotary`
  fattn_dtype rotary;
  bool rotary_interleaved;
};

}  // namespace fattn

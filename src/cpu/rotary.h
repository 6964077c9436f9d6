#pragma once

#include "cpu/dispatch.h"
#include "fattn.h"
#include "kernels/rotary/token.h"

namespace fattn::cpu {

struct MoveTypes {
  fattn_dtype from, to, table;
  bool interleaved;
};

void rotary(const RotaryParams& params, const MoveTypes& types);

template <Isa>
void move_token(const TokenMove& move, const MoveTypes& types);

}  // namespace fattn::cpu

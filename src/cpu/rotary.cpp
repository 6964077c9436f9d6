#include "cpu/rotary.h"

#include "cpu/attention.h"
#include "cpu/ranges.h"
#include "kernels/attention/append.h"

namespace fattn::cpu {
namespace {

template <class Params>
using FindMove = bool (*)(const Params&, int, TokenMove&);

template <class Params>
void move_tokens(const Params& params, FindMove<Params> find, i64 tokens, int token_size,
                 const MoveTypes& types) {
  const auto move_one = FATTN_DISPATCH(move_token);
  parallel_ranges(tokens, token_size, [&](i64 begin, i64 end, int /*thread*/) {
    for (i64 token = begin; token < end; ++token) {
      TokenMove move{};
      if (find(params, static_cast<int>(token), move)) move_one(move, types);
    }
  });
}

}  // namespace

void rotary(const RotaryParams& params, const MoveTypes& types) {
  move_tokens(params, find_move, count_tokens(params.layout, params.sequences),
              params.heads * params.channels, types);
}

void append(const AppendParams& params, const AttentionTypes& types) {
  const AttentionParams& a = params.attention;
  const i64 tokens = count_tokens(a.cache.appended, a.sequences);
  const MoveTypes to_cache{types.input, types.cache, types.rotary, types.rotary_interleaved};
  move_tokens(params, find_move<kNewKeys>, tokens, a.kv_heads * a.head_dim, to_cache);
  move_tokens(params, find_move<kNewValues>, tokens, a.kv_heads * a.value_dim, to_cache);
  if (a.cache.rotary_pairs == 0) return;
  move_tokens(params, find_move<kRotatedQueries>, count_tokens(a.queries, a.sequences), a.heads * a.head_dim,
              {types.input, types.input, types.rotary, types.rotary_interleaved});
}

}  // namespace fattn::cpu

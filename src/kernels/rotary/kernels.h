#pragma once

#include "kernels/attention/append.h"
#include "kernels/run.h"

// The rotary and append kernels. Config: Input, Table, kAligned, kInterleaved; for the append, Cache and
// kRotary.

namespace fattn {

template <class Config, class Output, bool Turns>
struct TokenMover {
  using Input = typename Config::Input;
  using Table = typename Config::Table;

  // `find(index, move)` is one of the find_move functions.
  template <class Find>
  FATTN_INLINE static void run(const TokenTiling& tiling, const Find& find) {
    const int threads = 1 << tiling.thread_shift;
    const int thread = thread_index() & (threads - 1);
    const int first = (workgroup_x() * Config::kThreads + thread_index()) >> tiling.thread_shift;
    for (int token = first; token < tiling.tokens; token += tiling.tokens_per_sweep) {
      TokenMove move;
      if (!find(token, move)) continue;
      for (int item = thread; item < move.heads * tiling.units.value; item += threads) {
        const int head = tiling.units.quotient(item);
        const int unit = item - head * tiling.units.value;
        if (Config::kAligned && tiling.width == 8) {
          move_unit<8>(move, head, unit);
        } else if (Config::kAligned && tiling.width == 4) {
          move_unit<4>(move, head, unit);
        } else {
          move_unit<1>(move, head, unit);
        }
      }
    }
  }

  // Both members of a pair are in one thread, which reads before it writes, so this works in place.
  template <int Width>
  FATTN_INLINE static void move_unit(const TokenMove& move, int head, int unit) {
    const int pair = unit * Width;
    const PairRuns at = pair_runs(Config::kInterleaved, move.pairs, pair, Width);
    const bool has_second = at.second < move.channels;
    const Chunk<Input> first = load_run<Input, Width>(move.from.address(head, at.first));
    const Chunk<Input> second =
        load_run<Input, Width>(move.from.address(head, has_second ? at.second : at.first));
    float values[2][Width];
    FATTN_UNROLL
    for (int i = 0; i < Width; ++i) {
      values[0][i] = to_float(first[i]);
      values[1][i] = to_float(second[i]);
    }
    if (Turns && pair < move.pairs) turn_runs(values, move, pair);
    if (sizeof(Output) == 1 && move.descales) {
      const float descale = move.descales.at<float>(head);
      FATTN_UNROLL
      for (int i = 0; i < 2 * Width; ++i) values[i / Width][i % Width] /= descale;
    }
    store_run<Output>(move.to.address(head, at.first), values[0]);
    if (has_second) store_run<Output>(move.to.address(head, at.second), values[1]);
  }

  template <int Width>
  FATTN_INLINE static void turn_runs(float (&values)[2][Width], const TokenMove& move, int pair) {
    const Chunk<Table> cos = load_run<Table, Width>(move.cos.address(pair));
    const Chunk<Table> sin = load_run<Table, Width>(move.sin.address(pair));
    FATTN_UNROLL
    for (int i = 0; i < Width; ++i) {
      const int a = Config::kInterleaved ? 2 * i : i;
      const int b = Config::kInterleaved ? a + 1 : a + Width;
      turn_pair(values[a / Width][a % Width], values[b / Width][b % Width], to_float(cos[i]),
                to_float(sin[i]) * move.direction);
    }
  }
};

template <class Config>
struct RotaryKernel {
  using Params = Tiled<RotaryParams, 1>;

  FATTN_INLINE static void run(const Params& p) {
    await_previous_kernel();
    TokenMover<Config, typename Config::Input, true>::run(
        p.tilings[0],
        [&](int token, TokenMove& move) FATTN_LAMBDA { return find_move(p.params, token, move); });
  }
};

// The grid's y is the AppendPart.
template <class Config>
struct AppendKernel {
  using Params = Tiled<AppendParams, 3>;

  FATTN_INLINE static void run(const Params& p) {
    if (workgroup_y() == kNewKeys) {
      run_part<kNewKeys, typename Config::Cache>(p);
    } else if (workgroup_y() == kNewValues) {
      run_part<kNewValues, typename Config::Cache>(p);
    } else if constexpr (Config::kRotary) {
      run_part<kRotatedQueries, typename Config::Input>(p);
    }
  }

  template <AppendPart Part, class Output>
  FATTN_INLINE static void run_part(const Params& p) {
    TokenMover<Config, Output, Config::kRotary && Part != kNewValues>::run(
        p.tilings[Part],
        [&](int token, TokenMove& move) FATTN_LAMBDA { return find_move<Part>(p.params, token, move); });
  }
};

}  // namespace fattn

#pragma once

#include "kernels/schedule/lockstep_backward.h"

namespace fattn {

// The gradient of the bias. A workgroup owns a region of it, and sweeps every sequence, head and tile that is
// broadcast from there, in a fixed order. Each element stays with one thread, so nothing is atomic.
template <class Config>
struct BiasGradient {
  using Params = GradientParams;
  using Waves = LockstepSweep<Config>;
  static constexpr int kRows = Config::kRows, kColumns = Config::kColumns;
  static constexpr int kPassRows = Config::kThreads / kColumns, kPasses = kRows / kPassRows;
  enum BiasAxis { kSequences, kHeads, kQueries, kKeys };

  struct Shared {
    typename Waves::Stages stages;
    float dscores[kRows][kColumns];

    // Swizzled, so that neither a row nor a column meets itself in a bank.
    FATTN_INLINE float& dscore(u32 row, u32 column) {
      return dscores[row][column ^ (row * kColumns / 32 % kColumns)];
    }
  };

  FATTN_INLINE static int own_row(int pass) { return pass * kPassRows + thread_index() / kColumns; }
  FATTN_INLINE static int own_column() { return thread_index() % kColumns; }

  FATTN_INLINE static void add_block(const Sweep<Config>& sweep, int first_key, Shared& shared) {
    const Params& fresh = afresh(sweep.g);
    const BackwardParams& b = fresh.backward;
    const Sequence& s = sweep.sequence;
    const float unit = GradientScales<Config>::of(sweep.g, s.index, sweep.kv_head()).score_unit();
    const auto element = [&](int row) FATTN_LAMBDA -> float& {
      return b.dbias.at<float>(s.index, sweep.head, sweep.first_row + row, first_key + own_column());
    };
    const int rows = lesser(kRows, s.query_length - sweep.first_row),
              columns = lesser(kColumns, s.key_length - first_key);
    const bool sums_queries = b.dbias_shape[kQueries] == 1, sums_keys = b.dbias_shape[kKeys] == 1;
    if (own_column() >= (sums_keys ? 1 : columns)) return;

    if (!sums_queries && !sums_keys) {
      float before[kPasses];
      FATTN_UNROLL
      for (int pass = 0; pass < kPasses; ++pass)
        before[pass] = own_row(pass) < rows ? element(own_row(pass)) : 0;
      FATTN_UNROLL
      for (int pass = 0; pass < kPasses; ++pass) {
        const int row = own_row(pass);
        if (row < rows) element(row) = multiply_add(shared.dscore(row, own_column()), unit, before[pass]);
      }
      return;
    }
    for (int first = own_row(0); first < (sums_queries ? 1 : rows); first += kPassRows) {
      float sum = 0;
      for (int row = first; row < (sums_queries ? rows : first + 1); ++row) {
        for (int column = own_column(); column < (sums_keys ? columns : own_column() + 1); ++column)
          sum += shared.dscore(row, column);
      }
      element(first) += sum * unit;
    }
  }

  FATTN_INLINE static void add_sweep(const Sweep<Config>& sweep, Shared& shared) {
    typename Waves::template Rows<Config::kHeadDim> heads;
    Waves::template run<false>(
        sweep, shared.stages, heads,
        [&](const auto&, ColumnPlace place, const auto&, const typename Waves::Strips& dscores) FATTN_LAMBDA {
          Waves::for_each_tile([&](int i, int first_row) FATTN_LAMBDA {
            for_each_element(dscores[i], [&](float x, int row, int column) FATTN_LAMBDA {
              shared.dscore(first_row + lane_row(row), lane_column() + column) = x;
            });
          });
          barrier();
          add_block(sweep, place.first, shared);
        });
    barrier();
  }

  FATTN_INLINE static void run(const Params& params) {
    const BackwardParams& b = params.backward;
    const int* shape = b.dbias_shape;
    u32 item = item_index();
    if (item >= params.tiling.items) return;
    const auto next_index = [&](u32 count) FATTN_LAMBDA {
      const int index = uniform(item % count);
      item = uniform(item / count);
      return index;
    };
    const int first_key = next_index(divide_up(shape[kKeys], kBiasGradientKeys)) * kBiasGradientKeys;
    const int tile = next_index(divide_up(shape[kQueries], kRows));
    const int head = next_index(shape[kHeads]), sequence = item;

    for (int query = tile * kRows + own_row(0); query < lesser((tile + 1) * kRows, shape[kQueries]);
         query += kPassRows) {
      for (int key = first_key + own_column(); key < lesser(first_key + kBiasGradientKeys, shape[kKeys]);
           key += kColumns) {
        b.dbias.at<float>(sequence, head, query, key) = 0;
      }
    }

    const auto end = [&](BiasAxis axis, int own, int all)
                         FATTN_LAMBDA { return shape[axis] == 1 ? all : own + 1; };
    const Range key_blocks{first_key / kColumns,
                           shape[kKeys] == 1 ? kUnbounded : (first_key + kBiasGradientKeys) / kColumns};
    FATTN_KEEP_LOOP
    for (TilePlace at{sequence, head, tile};
         at.sequence < end(kSequences, sequence, b.attention.sequences);) {
      const Params& fresh = afresh(params);
      Sweep<Config> sweep(fresh, at);
      sweep.column_blocks = clipped(sweep.column_blocks.begin, sweep.column_blocks.end, key_blocks);
      if (sweep.blocks() > 0) add_sweep(sweep, shared_memory<Shared, Config>());
      if (++at.tile < end(kQueries, tile, divide_up(sweep.rows(), kRows))) continue;
      at.tile = tile;
      if (++at.unit < end(kHeads, head, b.attention.heads)) continue;
      at = {at.sequence + 1, head, tile};
    }
  }
};

}  // namespace fattn

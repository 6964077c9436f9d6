#include "cpu/forward_task.h"
#include "cpu/simd/scores.h"
#include "cpu/simd/staging.h"
#include "kernels/attention/partial.h"
#include "kernels/attention/score.h"

namespace fattn::cpu {
namespace {

// Fewer rows than this would leave most lanes of a panel idle, so their products run along the channels.
constexpr int kFewRows = kLanes * 3 / 4;
constexpr int kFewRowsBlockKeys = 32;  // such a block is used once, so it should stay in the first cache

Tensor output_of(const ForwardCall& call) {
  return {call.params.out, call.types.output, call.params.value_dim};
}

void write_lse(const AttentionParams& p, const Sequence& s, Row row, float lse) {
  if (p.lse) *reinterpret_cast<float*>(query_address(p.lse, s, row)) = lse;
}

// `values` is padded to whole vectors, and is overwritten.
void finish_row(const ForwardCall& call, const Sequence& s, const Tile& tile, int index, float largest,
                float sum, float* values) {
  const AttentionParams& p = call.params;
  const Row row = tile.row(p, index);
  // The sink joins as one more part. It does not go through the row's LSE, whose rounding would show in f32.
  const float sink = p.sinks ? p.sinks.at<float>(row.head) : -infinity();
  const float top = greater(largest, sink), own = p.sinks ? part_weight(largest, top) : 1;
  const Normalizer normalizer = Normalizer::of(sum * own + part_weight(sink, top), top);
  const float factor = normalizer.factor * own * read_descale(p.value_descale, s.index, tile.kv_head);
  for (int c = 0; c < p.value_dim; c += kLanes)
    store(values + c, sum == 0 ? Floats(0) : load(values + c) * factor);
  output_of(call).write(query_address(p.out, s, row), values);
  write_lse(p, s, row, normalizer.lse);
}

float* part_result(const ForwardCall& call, const ForwardTask& task, int part, int row) {
  return task.results + (i64{part} * task.tile.rows + row) * (kPartValues + call.params.value_dim);
}

class Forward {
 public:
  Forward(const ForwardCall& call, const ForwardTask& task, const ForwardScratch& scratch)
      : call_(call),
        p_(call.params),
        task_(task),
        tile_(task.tile),
        scratch_(scratch),
        s_(read_sequence(p_, tile_.sequence)),
        q_{p_.q, call.types.input, p_.head_dim},
        k_{p_.k, call.types.cache, p_.head_dim},
        v_{p_.v, call.types.cache, p_.value_dim},
        keys_{scratch.keys, padded_stride(p_.head_dim)},
        values_{scratch.values, padded_stride(p_.value_dim)},
        span_(part_of(tile_.keys(p_, s_, 0, tile_.rows).some)),
        scale_(p_.scale * read_descale(p_.key_descale, s_.index, tile_.kv_head)) {
    for (int row = 0; row < round_up(tile_.rows, kLanes); ++row) {
      largest_[row] = -infinity();
      sums_[row] = 0;
    }
  }

  void run() { tile_.rows < kFewRows ? run_by_rows() : run_by_panels(); }

 private:
  Range part_of(Range keys) const {
    const int size = round_up(divide_up(keys.size(), task_.parts), kRowStep);
    return clipped(keys.begin + task_.part * size, keys.begin + (task_.part + 1) * size, keys);
  }

  Range stage_block(int begin, int size) {
    const Range block = clipped(begin, begin + size, span_);
    stage_keys(keys_, k_, p_, s_, tile_.kv_head, block, span_.end);
    stage_keys(values_, v_, p_, s_, tile_.kv_head, block, span_.end);
    return block;
  }

  void run_by_panels() {
    stage_panels(scratch_.queries, q_, p_, s_, tile_);
    zero(scratch_.outputs, round_up(tile_.rows, kPanel) * v_.vectors() * kLanes);
    for (int begin = span_.begin; begin < span_.end; begin += kBlockKeys) {
      const Range block = stage_block(begin, kBlockKeys);
      for (int first = 0; first < tile_.rows; first += kPanel) attend_panel(first, block);
    }
    for_each_panel_row(scratch_.outputs, v_, tile_.rows, [&](int row, float* values) { emit(row, values); });
  }

  void attend_panel(int first_row, Range block) {
    const int skipped = scores_.select(p_, s_, tile_, first_row, block);
    if (scores_.keys.size() == 0) return;

    multiply_panel(scores_.block(), keys_.from(skipped, 0).as_left(),
                   panel_of(scratch_.queries, q_, first_row), scores_.keys.size(), scores_.vectors(),
                   p_.head_dim, {.scale = scale_});
    scores_to_weights();
    multiply_panel(panel_of(scratch_.outputs, v_, first_row), values_.from(skipped, 0).transposed(),
                   scores_.block(), p_.value_dim, scores_.vectors(), scores_.keys.size(), {.kept = kept_});
  }

  void run_by_rows() {
    const Block queries{scratch_.queries, keys_.stride}, outputs{scratch_.outputs, values_.stride};
    stage_queries(queries, q_, p_, s_, tile_, 0, tile_.rows);
    zero(outputs.data, tile_.rows * outputs.stride);
    scores_.first_row = 0;
    scores_.rows = tile_.rows;
    for (int begin = span_.begin; begin < span_.end; begin += kFewRowsBlockKeys) {
      scores_.keys = stage_block(begin, kFewRowsBlockKeys);
      const int count = scores_.keys.size();
      for (int key = 0; key < count; ++key) store(scores_.block().row(key), Floats(0));
      for (int row = 0; row < tile_.rows; ++row) {
        dot_rows(scores_.block().from(0, row), keys_, queries.row(row), count, k_.vectors(), scale_);
      }
      scores_to_weights();
      for (int row = 0; row < tile_.rows; ++row) {
        accumulate_row(outputs.row(row), kept_[row], scores_.block().from(0, row).transposed(), values_,
                       v_.vectors(), count);
      }
    }
    for (int row = 0; row < tile_.rows; ++row) emit(row, outputs.row(row));
  }

  void scores_to_weights() {
    if (p_.softcap != 0) apply_softcap(scores_, p_.softcap);
    apply_masks(scores_, p_, call_.types.bias, s_, tile_);
    for (int lane = 0; lane < scores_.rows; lane += kLanes) softmax_step(lane);
    apply_dropout(scores_.block(), scores_, p_, tile_);
  }

  // Leaves in kept_ the factor by which the new largest score shrinks what came before.
  void softmax_step(int lane) {
    constexpr int kChains = 4;  // independent maxima and sums, for speed and for accuracy
    const Block column = scores_.block().from(0, lane);
    const int row = scores_.first_row + lane;
    const int count = round_up(scores_.keys.size(), kChains);
    for (int key = scores_.keys.size(); key < count; ++key) store(column.row(key), Floats(-infinity()));

    const Floats before = load(largest_ + row);
    Floats largest = before;
    for (int key = 0; key < count; key += kChains) {
      largest =
          xsimd::max(largest, xsimd::max(xsimd::max(load(column.row(key)), load(column.row(key + 1))),
                                         xsimd::max(load(column.row(key + 2)), load(column.row(key + 3)))));
    }
    const Floats offset = xsimd::select(largest == Floats(-infinity()), Floats(0), largest);
    Floats sums[kChains] = {Floats(0), Floats(0), Floats(0), Floats(0)};
    for (int key = 0; key < count; key += kChains) {
#pragma GCC unroll 4
      for (int i = 0; i < kChains; ++i) {
        const Floats weight = exponential(load(column.row(key + i)) - offset);
        store(column.row(key + i), weight);
        sums[i] += weight;
      }
    }
    const Floats kept = exponential(before - offset);
    store(kept_ + lane, kept);
    store(largest_ + row, largest);
    store(sums_ + row, xsimd::fma(load(sums_ + row), kept, (sums[0] + sums[1]) + (sums[2] + sums[3])));
  }

  void emit(int row, float* values) const {
    if (task_.parts == 1) return finish_row(call_, s_, tile_, row, largest_[row], sums_[row], values);
    float* result = part_result(call_, task_, task_.part, row);
    result[kPartLargest] = largest_[row];
    result[kPartSum] = sums_[row];
    __builtin_memcpy(result + kPartValues, values, p_.value_dim * sizeof(float));
  }

  const ForwardCall& call_;
  const AttentionParams& p_;
  const ForwardTask& task_;
  const Tile tile_;
  const ForwardScratch scratch_;
  const Sequence s_;
  const Tensor q_, k_, v_;
  const Block keys_, values_;
  const Range span_;
  const float scale_;
  float largest_[kTileRows], sums_[kTileRows], kept_[kPanel];
  Scores scores_;
};

}  // namespace

template <>
void attend<kIsa>(const ForwardCall& call, const ForwardTask& task, const ForwardScratch& scratch) {
  Forward(call, task, scratch).run();
}

template <>
void join_parts<kIsa>(const ForwardCall& call, const ForwardTask& task) {
  const Sequence s = read_sequence(call.params, task.tile.sequence);
  for (int row = 0; row < task.tile.rows; ++row) {
    float largest = -infinity(), sum = 0, values[kMaxHeadDim] = {};
    for (int part = 0; part < task.parts; ++part) {
      largest = greater(largest, part_result(call, task, part, row)[kPartLargest]);
    }
    for (int part = 0; part < task.parts; ++part) {
      const float* result = part_result(call, task, part, row);
      const float weight = part_weight(result[kPartLargest], largest);
      sum += weight * result[kPartSum];
      for (int c = 0; c < call.params.value_dim; ++c) values[c] += weight * result[kPartValues + c];
    }
    finish_row(call, s, task.tile, row, largest, sum, values);
  }
}

template <>
void fill_queries<kIsa>(const ForwardCall& call, const Tile& tile, Range queries, float out, float lse) {
  const Sequence s = read_sequence(call.params, tile.sequence);
  const int group = call.params.group.value;
  float values[kMaxHeadDim];
  for (float& value : values) value = out;
  fill_rows(output_of(call), call.params, s, tile.kv_head, queries, values);
  for (int query = queries.begin; query < queries.end; ++query) {
    for (int member = 0; member < group; ++member)
      write_lse(call.params, s, {query, tile.kv_head * group + member}, lse);
  }
}

}  // namespace fattn::cpu

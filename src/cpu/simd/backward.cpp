#include "cpu/backward_task.h"
#include "cpu/simd/scores.h"
#include "cpu/simd/staging.h"
#include "kernels/attention/partial.h"

namespace fattn::cpu {
namespace {

float read_lse(const View<3>& lse, const Sequence& s, Row row) {
  return lse ? *reinterpret_cast<const float*>(query_address(lse, s, row)) : 0;
}

// A score's gradient is its weight times (dO.v - delta), where delta = dO.O - dLSE.
float read_delta(const BackwardCall& call, const Sequence& s, Row row) {
  const AttentionParams& p = call.params.attention;
  float out[kMaxHeadDim], dout[kMaxHeadDim];
  Tensor{p.out, call.types.output, p.value_dim}.read(out, query_address(p.out, s, row));
  Tensor{call.params.dout, call.types.output, p.value_dim}.read(dout,
                                                                query_address(call.params.dout, s, row));
  Floats sum(0);
  for (int c = 0; c < p.value_dim; c += kLanes) sum = xsimd::fma(load(out + c), load(dout + c), sum);
  return xsimd::reduce_add(sum) - read_lse(call.params.dlse, s, row);
}

class Backward {
 public:
  Backward(const BackwardCall& call, BackwardTask& task, const BackwardScratch& scratch)
      : call_(call),
        b_(call.params),
        p_(b_.attention),
        task_(task),
        tile_(task.tile),
        scratch_(scratch),
        s_(read_sequence(p_, tile_.sequence)),
        q_{p_.q, call.types.input, p_.head_dim},
        dout_{b_.dout, call.types.output, p_.value_dim},
        dq_{b_.dq, call.types.input, p_.head_dim},
        keys_{scratch.keys, padded_stride(p_.head_dim)},
        values_{scratch.values, padded_stride(p_.value_dim)},
        query_rows_{scratch.query_rows, keys_.stride},
        dout_rows_{scratch.dout_rows, values_.stride},
        weights_{scratch.weights, padded_stride(kGradientTileRows)},
        dscores_{scratch.dscores, weights_.stride},
        dk_sums_{task.key_sums, key_sum_stride(p_.head_dim, p_.value_dim)},
        dv_sums_(dk_sums_.from(0, round_up(p_.head_dim, kLineFloats))) {
    for (float& one : ones_) one = 1;
  }

  void run() {
    if (task_.is_first) zero(task_.key_sums, key_sum_floats(s_.key_length, p_.head_dim, p_.value_dim));
    if (tile_.rows > 0) run_tile();
    task_.wait_for_turn(kAllKeys);
    task_.pass_turn(kAllKeys);
    if (task_.is_last) write_slots();
  }

 private:
  void run_tile() {
    stage_tile();
    const Range span = tile_.keys(p_, s_, 0, tile_.rows).some;
    for (int begin = span.begin; begin < span.end; begin += kBlockKeys) {
      const Range block = clipped(begin, begin + kBlockKeys, span);
      const int turn = begin + round_up(block.size(), kRowStep);
      stage_keys(keys_, {p_.k, call_.types.cache, p_.head_dim}, p_, s_, tile_.kv_head, block, span.end);
      stage_keys(values_, {p_.v, call_.types.cache, p_.value_dim}, p_, s_, tile_.kv_head, block, span.end);
      if (b_.dbias) task_.wait_for_turn(b_.dbias_shape[3] == 1 ? kAllKeys : turn);
      for (int first = 0; first < tile_.rows; first += kPanel) differentiate_panel(first, block);
      task_.wait_for_turn(turn);
      add_to_sums(dv_sums_, weights_, dout_rows_, dout_.vectors(), block);
      add_to_sums(dk_sums_, dscores_, query_rows_, q_.vectors(), block);
      task_.pass_turn(turn);
    }
    for_each_panel_row(scratch_.dq_panels, dq_, tile_.rows, [&](int index, const float* values) {
      dq_.write(query_address(b_.dq, s_, tile_.row(p_, index)), values);
    });
  }

  void stage_tile() {
    stage_queries(query_rows_, q_, p_, s_, tile_, 0, tile_.rows);
    stage_queries(dout_rows_, dout_, p_, s_, tile_, 0, tile_.rows);
    for (int first = 0; first < tile_.rows; first += kLanes) {
      rows_to_lanes(scratch_.query_panels, q_, first, query_rows_.from(first, 0));
      rows_to_lanes(scratch_.dout_panels, dout_, first, dout_rows_.from(first, 0));
    }
    zero(scratch_.dq_panels, round_up(tile_.rows, kPanel) * q_.vectors() * kLanes);
    for (int i = 0; i < round_up(tile_.rows, kLanes); ++i) {
      const float lse = i < tile_.rows ? read_lse(p_.lse, s_, tile_.row(p_, i)) : infinity();
      offsets_[i] = is_empty_part(lse) ? infinity() : lse;
      deltas_[i] = i < tile_.rows ? read_delta(call_, s_, tile_.row(p_, i)) : 0;
    }
  }

  // Fills the panel's columns of weights_ and dscores_, and adds to its dQ.
  void differentiate_panel(int first_row, Range block) {
    const int skipped = scores_.select(p_, s_, tile_, first_row, block);
    const int count = scores_.keys.size(), vectors = scores_.vectors();
    const Block weights = weights_.from(0, first_row), dscores = dscores_.from(0, first_row);
    for (int key = 0; key < round_up(block.size(), kRowStep); ++key) {
      if (Range{skipped, skipped + count}.contains(key)) continue;
      for (int lane = 0; lane < scores_.rows; lane += kLanes) {
        store(weights.row(key) + lane, Floats(0));
        store(dscores.row(key) + lane, Floats(0));
      }
    }
    if (count == 0) return;

    multiply_panel(scores_.block(), keys_.from(skipped, 0).as_left(),
                   panel_of(scratch_.query_panels, q_, first_row), count, vectors, p_.head_dim,
                   {.scale = p_.scale});
    multiply_panel(dweights(), values_.from(skipped, 0).as_left(),
                   panel_of(scratch_.dout_panels, dout_, first_row), count, vectors, p_.value_dim, {});
    differentiate_softmax(weights.from(skipped, 0), dscores.from(skipped, 0));
    if (b_.dbias) add_to_dbias();
    multiply_panel(panel_of(scratch_.dq_panels, q_, first_row), keys_.from(skipped, 0).transposed(),
                   dscores.from(skipped, 0), p_.head_dim, vectors, count, {.kept = ones_});
  }

  template <class Visit>
  FATTN_INLINE void for_each_vector(const Visit& visit) const {
    for (int lane = 0; lane < scores_.rows; lane += kLanes) {
      for (int key = 0; key < scores_.keys.size(); ++key) visit(key, lane);
    }
  }

  // `dproducts` gets the gradient of q.k, and dweights() that of the score.
  void differentiate_softmax(Block weights, Block dproducts) {
    const Block scores = scores_.block(), gradients = dweights();
    const bool is_capped = p_.softcap != 0;
    const Floats scale(p_.scale);
    if (is_capped) {
      apply_softcap(scores_, p_.softcap);
      for_each_vector([&](int key, int lane) {
        const Floats tanh = load(scores.row(key) + lane) / p_.softcap;
        store(dproducts.row(key) + lane, xsimd::fnma(tanh, tanh, Floats(1)) * scale);
      });
    }
    apply_masks(scores_, p_, call_.types.bias, s_, tile_);
    apply_dropout(gradients, scores_, p_, tile_);
    const float *offsets = offsets_ + scores_.first_row, *deltas = deltas_ + scores_.first_row;
    for_each_vector([&](int key, int lane) __attribute__((always_inline)) {
      // Rounding can put a huge score above its LSE.
      const Floats exponent = load(scores.row(key) + lane) - load(offsets + lane);
      const Floats weight = exponential(xsimd::select(exponent > Floats(0), Floats(0), exponent));
      const Floats dscore = weight * (load(gradients.row(key) + lane) - load(deltas + lane));
      store(weights.row(key) + lane, weight);
      store(gradients.row(key) + lane, dscore);
      store(dproducts.row(key) + lane, dscore * (is_capped ? load(dproducts.row(key) + lane) : scale));
    });
    apply_dropout(weights, scores_, p_, tile_);
  }

  void add_to_dbias() {
    for (int lane = 0; lane < scores_.rows; ++lane) {
      const Row row = tile_.row(p_, scores_.first_row + lane);
      for (int key = 0; key < scores_.keys.size(); ++key) {
        b_.dbias.at<float>(s_.index, row.head, row.query, scores_.keys.begin + key) +=
            dweights().row(key)[lane];
      }
    }
  }

  void add_to_sums(Block sums, Block by_key, Block by_row, int vectors, Range block) const {
    for (int first = 0; first < vectors; first += kPanelVectors) {
      multiply_panel(sums.from(block.begin, first * kLanes), by_key.as_left(), by_row.from(0, first * kLanes),
                     block.size(), lesser(kPanelVectors, vectors - first), tile_.rows, {.kept = ones_});
    }
  }

  // Writes dK and dV, and what no tile covers: zeros, or NaN for an invalid sequence.
  void write_slots() const {
    float filler[kMaxHeadDim];
    for (float& value : filler) value = s_.valid ? 0 : not_a_number();
    const Slot slot = read_slot(p_.keys, s_.index);
    const auto write_keys = [&](const Tensor& tensor, Block sums) {
      for (int key = 0; key < slot.rows; ++key) {
        tensor.write(tensor.view.address(s_.index, slot.start + key, tile_.kv_head),
                     key < s_.key_length ? sums.row(key) : filler);
      }
    };
    write_keys({b_.dk, call_.types.cache, p_.head_dim}, dk_sums_);
    write_keys({b_.dv, call_.types.cache, p_.value_dim}, dv_sums_);
    fill_rows(dq_, p_, s_, tile_.kv_head, {s_.query_length, s_.query_slot.rows}, filler);
  }

  Block dweights() { return {dweights_, kPanel}; }

  const BackwardCall& call_;
  const BackwardParams& b_;
  const AttentionParams& p_;
  BackwardTask& task_;
  const Tile tile_;
  const BackwardScratch scratch_;
  const Sequence s_;
  const Tensor q_, dout_, dq_;
  const Block keys_, values_, query_rows_, dout_rows_, weights_, dscores_, dk_sums_, dv_sums_;
  float offsets_[kGradientTileRows], deltas_[kGradientTileRows], ones_[kPanel];
  Scores scores_;
  alignas(64) float dweights_[kBlockKeys * kPanel];
};

}  // namespace

template <>
void differentiate<kIsa>(const BackwardCall& call, BackwardTask& task, const BackwardScratch& scratch) {
  Backward(call, task, scratch).run();
}

template <>
void differentiate_sink<kIsa>(const BackwardCall& call, int head) {
  const AttentionParams& p = call.params.attention;
  const float sink = p.sinks.at<float>(head);
  double sum = 0;
  for (int index = 0; index < p.sequences; ++index) {
    const Sequence s = read_sequence(p, index);
    for (int query = 0; query < s.query_length; ++query) {
      sum -= part_weight(sink, read_lse(p.lse, s, {query, head})) * read_delta(call, s, {query, head});
    }
  }
  call.params.dsinks.at<float>(head) = static_cast<float>(sum);
}

}  // namespace fattn::cpu

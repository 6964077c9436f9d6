#include "cpu/simd/scores.h"

#include "cpu/simd/rows.h"
#include "kernels/attention/score.h"

namespace fattn::cpu::inline FATTN_ISA_NAMESPACE {
namespace {

// add_to_score, a vector at a time.
FATTN_INLINE Floats add_to_scores(Floats scores, Floats addends) {
  return xsimd::select(addends == Floats(-infinity()), addends, scores + addends);
}

void read_addends(float* __restrict to, const AttentionParams& p, fattn_dtype bias_type, const Sequence& s,
                  Row row, Range keys) {
  const QueryAddend addend = QueryAddend::of(p, s, row.head, row.query);
  const int count = keys.size();
  if (p.bias) {
    const i64 stride = p.bias.strides[3];
    load_row(to, addend.bias + stride * keys.begin, stride, count, bias_type);
    // A tile reads more rows at once than the processor can follow, so ask for this one's next block.
    for (int key = keys.end; key < lesser(keys.end + kBlockKeys, s.key_length); key += kLineFloats) {
      __builtin_prefetch(addend.bias + stride * key, 0, 2);
    }
    for (int i = 0; i < count; ++i) to[i] = to[i] <= kHidingBias ? -infinity() : to[i];
  }
  if (p.alibi_slopes) {
    for (int i = 0; i < count; ++i) to[i] += addend.alibi(keys.begin + i);
  }
  const auto hide_unless = [&](const auto& shows) __attribute__((always_inline)) {
    for (int i = 0; i < count; ++i) to[i] = shows(keys.begin + i) ? to[i] : -infinity();
  };
  if (p.mask) {
    const auto shows = [&](int key) { return addend.mask_shows(p, key); };
    // The same loop twice: where it knows the stride, the compiler vectorises it.
    p.mask.strides[3] == 1 ? hide_unless(shows) : hide_unless(shows);
  }
  if (p.key_segments) hide_unless([&](int key) { return addend.segment_shows(p, s, key); });
}

// As a padding mask does.
bool rows_share_addends(const AttentionParams& p) {
  const auto is_shared = [&](const View<4>& view) {
    return view.strides[2] == 0 && (view.strides[1] == 0 || p.group.value == 1);
  };
  return is_shared(p.bias) && is_shared(p.mask) && !p.alibi_slopes && !p.key_segments;
}

void apply_shared_addends(Scores& scores, const AttentionParams& p, fattn_dtype bias_type, const Sequence& s,
                          const Tile& tile) {
  float addends[kBlockKeys] = {};
  read_addends(addends, p, bias_type, s, tile.row(p, 0), scores.keys);
  for (int key = 0; key < scores.keys.size(); ++key) {
    if (addends[key] == 0) continue;
    float* row = scores.block().row(key);
    for (int lane = 0; lane < scores.rows; lane += kLanes)
      store(row + lane, add_to_scores(load(row + lane), addends[key]));
  }
}

void apply_addends(Scores& scores, const AttentionParams& p, fattn_dtype bias_type, const Sequence& s,
                   const Tile& tile) {
  const int keys = scores.keys.size();
  for (int first = 0; first < scores.rows; first += kLanes) {
    alignas(64) float by_row[kLanes][kBlockKeys] = {};
    alignas(64) float by_key[kBlockKeys][kLanes];
    for (int i = 0; i < lesser(kLanes, scores.rows - first); ++i) {
      read_addends(by_row[i], p, bias_type, s, tile.row(p, scores.first_row + first + i), scores.keys);
    }
    transpose(by_key[0], kLanes, by_row[0], kBlockKeys, kLanes, round_up(keys, kLanes));
    for (int key = 0; key < keys; ++key) {
      float* at = scores.block().row(key) + first;
      store(at, add_to_scores(load(at), load(by_key[key])));
    }
  }
}

void hide_invisible(Scores& scores, const AttentionParams& p, const Sequence& s, const Tile& tile,
                    Range seen_by_all) {
  int begins[kPanel] = {}, ends[kPanel] = {};
  for (int i = 0; i < scores.rows; ++i) {
    const Range visible = visible_keys(p.shape, s, tile.row(p, scores.first_row + i).query);
    begins[i] = visible.begin;
    ends[i] = visible.end;
  }
  for (int key = scores.keys.begin; key < scores.keys.end; ++key) {
    if (seen_by_all.covers(key, 1)) continue;
    float* row = scores.block().row(key - scores.keys.begin);
    for (int lane = 0; lane < scores.rows; lane += kLanes) {
      const auto visible = (load(begins + lane) <= Ints(key)) & (Ints(key) < load(ends + lane));
      store(row + lane,
            xsimd::select(xsimd::batch_bool_cast<float>(visible), load(row + lane), Floats(-infinity())));
    }
  }
}

}  // namespace

void apply_softcap(Scores& scores, float cap) {
  for (int key = 0; key < scores.keys.size(); ++key) {
    float* row = scores.block().row(key);
    for (int lane = 0; lane < scores.rows; lane += kLanes)
      store(row + lane, xsimd::tanh(load(row + lane) / cap) * cap);
  }
}

void apply_masks(Scores& scores, const AttentionParams& p, fattn_dtype bias_type, const Sequence& s,
                 const Tile& tile) {
  if (p.bias || p.mask || p.alibi_slopes || p.key_segments) {
    (rows_share_addends(p) ? apply_shared_addends : apply_addends)(scores, p, bias_type, s, tile);
  }
  const Range seen_by_all = tile.keys(p, s, scores.first_row, scores.rows).all;
  if (!seen_by_all.covers(scores.keys.begin, scores.keys.size()))
    hide_invisible(scores, p, s, tile, seen_by_all);
}

void apply_dropout(Block values, const Scores& scores, const AttentionParams& p, const Tile& tile) {
  const u32 threshold = p.dropout.threshold;
  const float keep_scale = p.dropout.keep_scale;
  if (threshold == 0) return;
  for (int first = 0; first < scores.rows; first += kLanes) {
    u32 counters[kLanes], tweaks[kLanes];
    for (int i = 0; i < kLanes; ++i) {
      const Row row = tile.row(p, scores.first_row + first + i);
      const Dropout draws =
          Dropout::of(p.dropout, tile.sequence, row.head).from(row.query, scores.keys.begin);
      counters[i] = draws.counter;
      tweaks[i] = draws.tweak;
    }
    for (int key = 0; key < scores.keys.size(); ++key) {
      float* at = values.row(key) + first;
      for (int i = 0; i < kLanes; ++i) {
        at[i] *= Dropout{counters[i], tweaks[i], threshold}.keeps(0, key) ? keep_scale : 0;
      }
    }
  }
}

}  // namespace fattn::cpu::inline FATTN_ISA_NAMESPACE

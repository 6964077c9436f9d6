#include "cpu/simd/staging.h"

namespace fattn::cpu::inline FATTN_ISA_NAMESPACE {
namespace {

constexpr int kRowsAhead = 8;

}  // namespace

void stage_keys(Block to, const Tensor& tensor, const AttentionParams& p, const Sequence& s, int kv_head,
                Range keys, int key_limit) {
  const char* rows[kBlockKeys + kRowsAhead];
  const int known = lesser(keys.end + kRowsAhead, key_limit) - keys.begin;
  for (int i = 0; i < known; ++i) {
    KeyPlace place;
    locate_key(p.cache, s, keys.begin + i, place);
    rows[i] = tensor.view.address(place.batch, place.row, kv_head);
  }
  for (int i = 0; i < keys.size(); ++i) {
    if (i + kRowsAhead < known) tensor.prefetch(rows[i + kRowsAhead]);
    tensor.read(to.row(i), rows[i]);
  }
  zero(to.row(keys.size()), (round_up(keys.size(), kRowStep) - keys.size()) * to.stride);
}

void stage_queries(Block to, const Tensor& tensor, const AttentionParams& p, const Sequence& s,
                   const Tile& tile, int first, int count) {
  const auto address = [&](int index) { return query_address(tensor.view, s, tile.row(p, first + index)); };
  for (int i = 0; i < count; ++i) {
    if (first + i + kRowsAhead < tile.rows) tensor.prefetch(address(i + kRowsAhead));
    tensor.read(to.row(i), address(i));
  }
  for (int i = count; i < round_up(count, kLanes); ++i) zero(to.row(i), tensor.vectors() * kLanes);
}

void rows_to_lanes(float* panels, const Tensor& tensor, int first, Block rows) {
  float* columns = panel_of(panels, tensor, first - first % kPanel).data + first % kPanel;
  transpose(columns, kPanel, rows.data, static_cast<int>(rows.stride), kLanes, tensor.vectors() * kLanes);
}

void stage_panels(float* panels, const Tensor& tensor, const AttentionParams& p, const Sequence& s,
                  const Tile& tile) {
  LaneRows lanes;
  for (int first = 0; first < tile.rows; first += kLanes) {
    stage_queries(lanes.block(), tensor, p, s, tile, first, lesser(kLanes, tile.rows - first));
    rows_to_lanes(panels, tensor, first, lanes.block());
  }
}

void fill_rows(const Tensor& tensor, const AttentionParams& p, const Sequence& s, int kv_head, Range queries,
               const float* values) {
  for (int query = queries.begin; query < queries.end; ++query) {
    for (int head = kv_head * p.group.value; head < (kv_head + 1) * p.group.value; ++head) {
      tensor.write(query_address(tensor.view, s, {query, head}), values);
    }
  }
}

}  // namespace fattn::cpu::inline FATTN_ISA_NAMESPACE

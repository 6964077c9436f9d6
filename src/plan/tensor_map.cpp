#include "plan/tensor_map.h"

#include <algorithm>
#include <cstdint>

namespace fattn {
namespace {

constexpr uint32_t kPanelChannels = 64;
constexpr int64_t kStrideLimit = int64_t{1} << 40;
constexpr uint32_t kMostRows = 0x7fff0000;
constexpr uint64_t kReturnStride = uint64_t{1} << 35;  // times kFarRow is 0 in 64 bits

// An axis of size 1 has stride 0 in a view.
uint64_t map_stride(const HeadView& view, HeadAxis axis) { return std::max<i64>(view.strides[axis], 16); }

}  // namespace

bool MappedRows::describable() const {
  const auto fits = [&](HeadAxis axis, int size) {
    return size == 1 || (size > 1 && view.strides[axis] > 0 && view.strides[axis] < kStrideLimit);
  };
  if (!fits(kBatchAxis, batch) || !fits(kRowAxis, rows) || !fits(kHeadAxis, heads)) return false;
  if (!ragged) return true;
  const uint64_t row_stride = map_stride(view, kRowAxis),
                 batch_stride = batch > 1 ? view.strides[kBatchAxis] : 0;
  return row_stride < kReturnStride && batch_stride % row_stride == 0 &&
         batch_stride / row_stride * (batch - 1) + rows < kMostRows;
}

TensorMap MappedRows::encode(int box_heads, int box_rows, Gpu& gpu) const {
  const uint64_t row_stride = map_stride(view, kRowAxis);
  const auto size = [](int count) { return static_cast<uint32_t>(count); };
  TensorMapLayout layout{
      .data = view.data,
      .shape = {size(channels), size(heads), size(rows), size(batch), 1},
      .byte_strides = {map_stride(view, kHeadAxis), row_stride, map_stride(view, kBatchAxis), row_stride},
      .box = {kPanelChannels, size(box_heads), size(box_rows), 1, 1}};
  TensorMap map{.ragged = ragged};
  if (ragged) {
    layout.shape = {size(channels), size(heads), kFarRow, kMostRows, kMostRows};
    layout.byte_strides = {map_stride(view, kHeadAxis), row_stride, row_stride, kReturnStride - row_stride};
    map.batch_rows = batch > 1 ? static_cast<int>(view.strides[kBatchAxis] / row_stride) : 0;
  }
  gpu.encode_tensor_map(map.opaque, layout);
  return map;
}

MappedRows mapped_queries(const HeadView& view, const AttentionParams& params, int channels) {
  return {view,     params.queries.starts ? 1 : params.sequences, params.queries.rows, params.heads,
          channels, params.queries.starts || params.queries.used};
}

MappedRows mapped_keys(const HeadView& view, const AttentionParams& params, int channels) {
  return {view,
          params.keys.starts ? 1 : params.cache.batch_rows,
          params.keys.rows,
          params.kv_heads,
          channels,
          params.keys.starts || params.keys.used || params.cache.edits};
}

}  // namespace fattn

#include "plan/tensor_map.h"

#include <algorithm>
#include <cstdint>

namespace fattn {
namespace {

constexpr uint32_t kPanelChannels = 64;
constexpr int64_t kStrideLimit = int64_t{1} << 40;

// An axis of size 1 has stride 0 in a view.
uint64_t map_stride(const HeadView& view, HeadAxis axis) { return std::max<i64>(view.strides[axis], 16); }

}  // namespace

bool MappedRows::describable() const {
  const auto fits = [&](HeadAxis axis, int size) {
    return size == 1 || (size > 1 && view.strides[axis] > 0 && view.strides[axis] < kStrideLimit);
  };
  return fits(kBatchAxis, batch) && fits(kRowAxis, rows) && fits(kHeadAxis, heads) &&
         rows * map_stride(view, kRowAxis) < reinterpret_cast<uintptr_t>(view.data);
}

TensorMap MappedRows::encode(int box_heads, int box_rows, Gpu& gpu) const {
  const uint64_t row_stride = map_stride(view, kRowAxis);
  const auto size = [](int count) { return static_cast<uint32_t>(count); };
  TensorMap map;
  gpu.encode_tensor_map(
      &map,
      {.data = view.data - rows * row_stride,
       .shape = {size(channels), size(heads), size(rows), size(rows + 1), size(batch)},
       .byte_strides = {map_stride(view, kHeadAxis), row_stride, row_stride, map_stride(view, kBatchAxis)},
       .box = {kPanelChannels, size(box_heads), size(box_rows), 1, 1}});
  return map;
}

MappedRows mapped_queries(const HeadView& view, const AttentionParams& params, int channels) {
  return {view, params.queries.starts ? 1 : params.sequences, params.queries.rows, params.heads, channels};
}

MappedRows mapped_keys(const HeadView& view, const AttentionParams& params, int channels) {
  return {view, params.keys.starts ? 1 : params.cache.batch_rows, params.keys.rows, params.kv_heads,
          channels};
}

}  // namespace fattn

#include "simulator/aiter.h"

#include <cmath>
#include <numbers>

namespace fattn::sim::aiter {
namespace {

constexpr size_t kSpacing = 16;
constexpr void* kNone = nullptr;
const float kScale = 1 / std::sqrt(float{kHeadDim});

// In bytes.
struct Strides {
  u32 head, batch, row;
};

Strides strides(const Shape& shape, u32 heads) {
  return {2 * kHeadDim, 2 * kHeadDim * heads * shape.length, 2 * kHeadDim * heads};
}

// Under a causal mask a workgroup takes a short tile and a long one.
Launch over_tiles(const Kernel& kernel, const Tensors& t, u32 tile, bool paired, u32 threads,
                  const ArgumentList& arguments) {
  const u32 tiles = (t.shape.length + tile - 1) / tile;
  return {.kernel = &kernel,
          .grid = {paired ? (tiles + 1) / 2 : tiles, t.shape.heads, t.shape.batch},
          .block = {threads, 1, 1},
          .arguments = arguments.bytes(),
          .memory = t.buffers.regions()};
}

}  // namespace

Tensors::Tensors(const Shape& shape) : shape(shape) {
  const size_t rows = size_t{shape.batch} * shape.length * shape.heads;
  for (auto* tensor : {&q, &out, &d_out, &dq, &dk, &dv}) *tensor = buffers.allocate<u16>(rows * kHeadDim);
  for (auto* tensor : {&k, &v})
    *tensor = buffers.allocate<u16>(rows / shape.heads * shape.kv_heads * kHeadDim);
  for (auto* tensor : {&lse, &delta}) *tensor = buffers.allocate<float>(rows);
  dq_sums = buffers.allocate<float>(rows * kHeadDim);
}

Launch forward(const Kernel& kernel, const Tensors& t) {
  constexpr u32 kTile = 256;
  const Shape& s = t.shape;
  const Strides q = strides(s, s.heads);
  const Strides kv = strides(s, s.kv_heads);
  const u32 grid_order = s.causal && (s.heads % 8 != 0 || s.length > 16384) ? 3 : 5;
  const u32 writes_lse = 1;
  ArgumentList arguments(kSpacing);
  arguments.add(t.out.data(), t.q.data(), t.k.data(), t.v.data(), t.lse.data(), kScale, s.length)
      .add(q.row, kTile * q.row, q.head, q.batch, s.heads / s.kv_heads, kv.row, kv.head, kv.batch)
      .add(grid_order, writes_lse, s.length, kHeadDim, kHeadDim, s.heads)
      .add(kv.row, kv.head, kv.batch, q.row, q.head, q.batch, kNone, kNone, 4 * s.length);
  return over_tiles(kernel, t, kTile, s.causal, 512, arguments);
}

Launch backward_delta(const Kernel& kernel, const Tensors& t) {
  const Shape& s = t.shape;
  const Strides q = strides(s, s.heads);
  ArgumentList arguments(kSpacing);
  arguments.add(t.out.data(), t.d_out.data(), t.delta.data(), q.head, q.batch, q.row, q.head, q.batch, q.row)
      .add(4 * s.length, 4 * s.length * s.heads, 4, s.length, kHeadDim);
  return over_tiles(kernel, t, 128, false, 256, arguments);
}

Launch backward(const Kernel& kernel, const Tensors& t) {
  const Shape& s = t.shape;
  const bool gfx950 = kernel.object->target().family == Family::kCdna4;
  const u32 tile = gfx950 ? 256 : 192;
  const Strides q = strides(s, s.heads);
  const Strides kv = strides(s, s.kv_heads);
  const bool direct = !gfx950 && kernel.name.find("_a16") != std::string::npos;
  ArgumentList arguments(kSpacing);
  arguments.add(direct ? static_cast<void*>(t.dq.data()) : t.dq_sums.data(), t.dk.data(), t.dv.data())
      .add(t.q.data(), t.k.data(), t.v.data(), t.d_out.data(), t.lse.data(), t.delta.data())
      .add(kScale, std::numbers::log2e_v<float>, s.length, tile * kv.row, q.head, q.batch, q.row)
      .add(s.heads / s.kv_heads, kv.head, kv.batch, kv.row, q.row, s.length, kHeadDim, kHeadDim, s.heads)
      .add(kv.head, kv.batch, kv.row, q.head, q.batch, q.row, q.head, q.batch, q.head, q.batch, q.row)
      .add(4 * s.length, kNone, kNone, kNone, kNone, s.length, 0, 0);
  return over_tiles(kernel, t, tile, s.causal, 256, arguments);
}

Launch backward_finish(const Kernel& kernel, const Tensors& t, u32 sum_bytes) {
  const Shape& s = t.shape;
  const Strides q = strides(s, s.heads);
  const u32 row = sum_bytes * kHeadDim;
  ArgumentList arguments(kSpacing);
  arguments.add(t.dq_sums.data(), t.dq.data(), row * s.length, row * s.length * s.heads, row)
      .add(q.head, q.batch, q.row, s.length, kHeadDim);
  return over_tiles(kernel, t, 64, false, 256, arguments);
}

}  // namespace fattn::sim::aiter

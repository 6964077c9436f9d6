#include "harness/tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "harness/number.h"

namespace fattn::harness {

Tensor::Tensor(fattn_dtype dtype, const std::vector<int64_t>& shape, const Layout& layout, bool packed)
    : dtype_(dtype),
      element_size_(size_of(dtype)),
      rank_(static_cast<int>(shape.size())),
      packed_(packed),
      origin_(layout.offset) {
  std::ranges::copy(shape, shape_.begin());
  const std::string order = layout.order.empty() ? std::string("01234", rank_) : layout.order;
  outermost_ = order.front() - '0';
  int64_t span = layout.step;
  for (int place = rank_ - 1; place >= 0; --place) {
    const char name = order.at(place);
    const int axis = name - '0';
    if (layout.repeated.find(name) != std::string::npos) continue;
    strides_.at(axis) = span;
    if (layout.reversed.find(name) != std::string::npos && shape_.at(axis) > 0) {
      origin_ += span * (shape_.at(axis) - 1);
      strides_.at(axis) = -span;
    }
    span = span * std::max<int64_t>(shape_.at(axis), 1) + (place == rank_ - 1 ? layout.gap : 0);
  }
  if (size() == 0) return;
  memory_->current.resize((layout.offset + span) * element_size_);
  if (layout.far_stride > 0) {
    memory_->slabs = shape_.at(outermost_);
    memory_->far_bytes = layout.far_stride * element_size_;
  }
  poison();
}

Tensor Tensor::neighbour() const {
  Tensor other = *this;
  other.origin_ += shape_.at(rank_ - 1);
  return other;
}

int64_t Tensor::size() const { return shape_[0] * shape_[1] * shape_[2] * shape_[3] * shape_[4]; }

int64_t Tensor::number_of(const Index& index) const {
  int64_t number = 0;
  for (int axis = 0; axis < rank_; ++axis) {
    if (shape_[axis] != 1) number = number * shape_[axis] + index[axis];
  }
  return number;
}

Index Tensor::index_of(int64_t number) const {
  Index index{};
  for (int axis = rank_ - 1; axis >= 0; --axis) {
    index[axis] = number % shape_[axis];
    number /= shape_[axis];
  }
  return index;
}

std::string Tensor::to_string(const Index& index) const {
  return fmt::format("[{}]", fmt::join(index.begin() + (packed_ ? 1 : 0), index.begin() + rank_, ", "));
}

size_t Tensor::byte_offset(const Index& index) const {
  int64_t offset = origin_;
  for (int axis = 0; axis < rank_; ++axis) {
    if (shape_[axis] == 1) continue;
    if (index[axis] < 0 || index[axis] >= shape_[axis]) {
      throw std::out_of_range(to_string(index) + " is outside a tensor of shape " + to_string(shape_));
    }
    offset += index[axis] * strides_[axis];
  }
  return offset * element_size_;
}

uint64_t Tensor::bits(const Index& index) const {
  const unsigned char* bytes = &memory_->current[byte_offset(index)];
  uint64_t bits = 0;
  for (int i = 0; i < element_size_; ++i) bits |= uint64_t{bytes[i]} << (8 * i);
  return bits;
}

void Tensor::set_bits(const Index& index, uint64_t bits) {
  std::memcpy(&memory_->current[byte_offset(index)], &bits, element_size_);
}

double Tensor::get(const Index& index) const { return decode(dtype_, bits(index)); }
void Tensor::set(const Index& index, double value) { set_bits(index, encode(dtype_, value)); }

void Tensor::fill(const std::function<double(const Index&)>& value) {
  for (int64_t number = 0; number < size(); ++number) {
    const Index index = index_of(number);
    set(index, value(index));
  }
}

void Tensor::poison(bool with_infinity) {
  const uint64_t bits = with_infinity ? encode(dtype_, kInfinity) : poison_of(dtype_);
  std::vector<unsigned char>& bytes = memory_->current;
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = bits >> (8 * (i & (element_size_ - 1)));
}

std::vector<uint64_t> Tensor::all_bits() const {
  std::vector<uint64_t> all(size());
  for (int64_t number = 0; number < size(); ++number) all[number] = bits(index_of(number));
  return all;
}

void Tensor::upload(fattn_device* device) {
  Memory& memory = *memory_;
  const size_t slab = memory.current.size() / memory.slabs;
  if (memory.buffer.size() == 0) memory.buffer = Buffer(device, (memory.slabs - 1) * memory.far_bytes + slab);
  for (size_t i = 0; i < memory.slabs; ++i) {
    memory.buffer.write(i * memory.far_bytes, memory.current.data() + i * slab, slab);
  }
  memory.uploaded = memory.current;
}

void Tensor::download() {
  Memory& memory = *memory_;
  const size_t slab = memory.current.size() / memory.slabs;
  for (size_t i = 0; i < memory.slabs; ++i) {
    memory.buffer.read(i * memory.far_bytes, memory.current.data() + i * slab, slab);
  }
}

fattn_tensor Tensor::on_host(fattn_role role) const {
  const int hidden = packed_ ? 1 : 0;
  fattn_tensor tensor{.role = role, .dtype = dtype_, .rank = rank_ - hidden};
  if (size() > 0) tensor.data = memory_->current.data() + origin_ * element_size_;
  std::copy_n(shape_.begin() + hidden, tensor.rank, tensor.shape);
  std::copy_n(strides_.begin() + hidden, tensor.rank, tensor.strides);
  return tensor;
}

fattn_tensor Tensor::on_device(fattn_role role) const {
  fattn_tensor tensor = on_host(role);
  if (size() > 0) tensor.data = memory_->buffer.data() + origin_ * element_size_;
  if (memory_->slabs > 1) {
    tensor.strides[outermost_ - (packed_ ? 1 : 0)] = static_cast<int64_t>(memory_->far_bytes) / element_size_;
  }
  return tensor;
}

bool Tensor::accept_write(const Index& index) {
  const size_t offset = byte_offset(index);
  bool changed = false;
  for (size_t i = offset; i < offset + element_size_; ++i) {
    changed |= memory_->uploaded[i] != memory_->current[i];
    memory_->uploaded[i] = memory_->current[i];
  }
  return changed;
}

std::string Tensor::stray_writes() const {
  const Memory& memory = *memory_;
  if (memory.current == memory.uploaded) return {};
  const auto changed = std::ranges::mismatch(memory.current, memory.uploaded).in1 - memory.current.begin();
  const size_t first = changed - changed % element_size_;
  for (int64_t number = 0; number < size(); ++number) {
    const Index index = index_of(number);
    if (byte_offset(index) != first) continue;
    return fmt::format("element {} must not be written, and now holds {}", to_string(index), get(index));
  }
  return fmt::format("a gap was written, {} elements from the first element",
                     static_cast<int64_t>(first) / element_size_ - origin_);
}

}  // namespace fattn::harness

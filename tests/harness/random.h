#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace fattn::harness {

// SplitMix64. The standard distributions differ between libraries, and a seed must name one case everywhere.
class Random {
 public:
  explicit Random(std::initializer_list<int64_t> keys) {
    for (const int64_t key : keys) state_ = next() ^ static_cast<uint64_t>(key);
  }

  uint64_t next() {
    uint64_t x = state_ += 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  // Both ends are included.
  int between(int low, int high) { return low + static_cast<int>(next() % (high - low + 1)); }
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return uniform() < probability; }

  // Mean 0 and variance 1: the sum of four uniform values.
  double normal() {
    const uint64_t x = next();
    const uint64_t sum = (x & 0xFFFF) + (x >> 16 & 0xFFFF) + (x >> 32 & 0xFFFF) + (x >> 48);
    return (static_cast<double>(sum) / 0xFFFF - 2) * 1.7320508075688772;
  }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[next() % choices.size()];
  }

  std::vector<int> permutation(int size) {
    std::vector<int> order(size);
    for (int i = 0; i < size; ++i) {
      order[i] = i;
      std::swap(order[i], order[between(0, i)]);
    }
    return order;
  }

 private:
  uint64_t state_ = 0;
};

}  // namespace fattn::harness

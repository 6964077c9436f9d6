// Attention dropout. The oracle takes the mask that the call returns; these tests also judge the mask itself.

#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "support.h"

using namespace fattn::harness;

namespace {

std::vector<uint64_t> mask_of(fattn_device* device, const Case& c) {
  Problem p(c);
  Call(device, p).run();
  return p[FATTN_DROPOUT_MASK].all_bits();
}

}  // namespace

TEST_CASE("Dropout in forward and backward", "[dropout][backward]") {
  Case c{
      .heads = 4, .kv_heads = 2, .queries = {70, 131}, .keys = {100, 67}, .dropout = 0.17F, .backward = true};
  check(c);
  c.packed_queries = c.packed_keys = c.causal = c.host_rng = c.sinks = true;
  c.dropout = 0.9F;
  check(c);
}

TEST_CASE("The dropout mask has its rate and no pattern", "[dropout]") {
  const float rate = GENERATE(0.1F, 0.5F);
  constexpr int kSide = 128, kHeads = 2;
  const auto mask =
      mask_of(test_device(),
              configured({.heads = kHeads, .kv_heads = 1, .queries = {kSide, kSide}, .dropout = rate}));
  // The mean of products of standardised values at a distance; at distance 0, of the values themselves.
  const auto standard = [&](size_t i) {
    return ((mask[i] != 0 ? 0.0 : 1.0) - rate) / std::sqrt(rate * (1 - rate));
  };
  for (const size_t distance :
       {0, 1, 2, 4, 32, 64, kSide, kSide + 1, 64 * kSide, kSide * kSide, kHeads * kSide * kSide}) {
    double sum = 0;
    for (size_t i = distance; i < mask.size(); ++i)
      sum += standard(i) * (distance == 0 ? 1 : standard(i - distance));
    CAPTURE(rate, distance);
    CHECK(std::abs(sum) / std::sqrt(mask.size() - distance) < 4.5);
  }
}

TEST_CASE("The dropout mask depends on the state and the position alone", "[dropout]") {
  const Case c{.heads = 4, .kv_heads = 2, .queries = {70, 70}, .keys = {150, 150}, .dropout = 0.3F};
  const auto on_cpu = mask_of(open_device("cpu").get(), c);
  Case other = configured(c);
  CHECK((mask_of(test_device(), other) == on_cpu));
  other.packed_queries = other.packed_keys = other.host_rng = true;
  other.kv_heads = 4;
  other.bound_factor = 9;
  CHECK((mask_of(test_device(), other) == on_cpu));
  other.seed = 1;
  CHECK((mask_of(test_device(), other) != on_cpu));
}

TEST_CASE("Asking for the dropout mask changes no result", "[dropout]") {
  const Case c{.queries = {70}, .keys = {150}, .dropout = 0.3F};
  Problem p(configured(c));
  p.tensors().erase(FATTN_DROPOUT_MASK);
  Call(test_device(), p).run();
  CHECK((p[FATTN_OUT].all_bits() == result_bits(c, FATTN_OUT)));
}

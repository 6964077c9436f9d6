#include "harness/norm_problem.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/norm_oracle.h"
#include "harness/random.h"

namespace fattn::harness {
namespace {

class Maker {
 public:
  explicit Maker(const NormCase& c) : case_(c), random_({c.seed, c.hidden}), shape_(c.rows) {
    shape_.push_back(c.hidden);
  }

  Tensor rows(fattn_dtype dtype) const { return {or_default(dtype), shape_, case_.layout}; }
  Tensor columns(fattn_dtype dtype) const {
    return {or_default(dtype), {case_.hidden}, {.offset = case_.layout.offset, .step = case_.layout.step}};
  }
  Tensor filled(Tensor tensor, double mean = 0, double spread = 1) {
    tensor.fill([&](const Index&) { return mean + spread * random_.normal(); });
    return tensor;
  }

 private:
  fattn_dtype or_default(fattn_dtype dtype) const { return dtype == kAbsent ? case_.dtype : dtype; }

  const NormCase& case_;
  Random random_;
  std::vector<int64_t> shape_;
};

Operands forward_operands(const NormCase& c, Maker& make) {
  Operands t;
  const Tensor& x = t.add(FATTN_X, make.filled(make.rows(c.dtype), c.mean, c.spread));
  t.add(FATTN_OUT, c.in_place ? x : make.rows(c.out));
  t.add(FATTN_WEIGHT, make.filled(make.columns(c.weight)));
  if (c.bias != kAbsent) t.add(FATTN_BIAS, make.filled(make.columns(c.bias)));
  if (c.residual != kAbsent) t.add(FATTN_RESIDUAL, make.filled(make.rows(c.residual)));
  if (c.residual_out != kAbsent)
    t.add(FATTN_RESIDUAL_OUT, c.in_place ? t[FATTN_RESIDUAL] : make.rows(c.residual_out));
  if (c.row_scale != kAbsent) t.add(FATTN_ROW_SCALE, make.filled({c.row_scale, c.rows, {.step = 3}}));
  if (c.parallel) {
    t.add(FATTN_X1, make.filled(make.rows(c.dtype)));
    t.add(FATTN_WEIGHT1, make.filled(make.columns(c.weight)));
    t.add(FATTN_OUT1, make.rows(c.out));
    if (c.bias != kAbsent) t.add(FATTN_BIAS1, make.filled(make.columns(c.bias)));
  }
  if (c.dropout > 0) {
    t.add(c.host_rng ? FATTN_RNG_STATE_HOST : FATTN_RNG_STATE, {FATTN_I64, {2}}).fill([&](const Index& i) {
      return i[0] == 0 ? c.seed : 7;
    });
    t.add(FATTN_DROPOUT_MASK, make.rows(FATTN_BOOL));
    if (c.parallel) t.add(FATTN_DROPOUT_MASK1, make.rows(FATTN_BOOL));
  }
  return t;
}

Operands backward_operands(const NormCase& c, Maker& make, Operands& forward) {
  Operands t;
  const fattn_role sum = forward.has(FATTN_RESIDUAL_OUT) ? FATTN_RESIDUAL_OUT : FATTN_X;
  for (const fattn_role role :
       {sum, FATTN_WEIGHT, FATTN_WEIGHT1, FATTN_ROW_SCALE, FATTN_RNG_STATE, FATTN_RNG_STATE_HOST}) {
    if (forward.has(role)) t.add(role, forward[role]);
  }
  using Pair = std::pair<fattn_role, fattn_role>;
  for (const auto& [role, gradient] : {Pair{FATTN_OUT, FATTN_DOUT}, Pair{FATTN_OUT1, FATTN_DOUT1},
                                       Pair{FATTN_RESIDUAL_OUT, FATTN_DRESIDUAL_OUT}}) {
    if (forward.has(role)) t.add(gradient, make.filled(make.rows(forward[role].dtype())));
  }
  t.add(FATTN_DX, c.in_place ? t[FATTN_DOUT] : make.rows(c.dtype));
  if (c.parallel) t.add(FATTN_DX1, make.rows(c.dtype));
  if (c.residual != kAbsent) t.add(FATTN_DRESIDUAL, make.rows(c.residual));
  for (const auto& [role, gradient] : {Pair{FATTN_WEIGHT, FATTN_DWEIGHT}, Pair{FATTN_WEIGHT1, FATTN_DWEIGHT1},
                                       Pair{FATTN_BIAS, FATTN_DBIAS}, Pair{FATTN_BIAS1, FATTN_DBIAS1}}) {
    if (!forward.has(role)) continue;
    t.add(gradient, make.columns(c.weight_gradients == kAbsent ? forward[role].dtype() : c.weight_gradients));
  }
  return t;
}

}  // namespace

NormProblem::NormProblem(NormCase c) : spec(std::move(c)) {
  Maker make(spec);
  forward = forward_operands(spec, make);
  if (spec.backward) backward = backward_operands(spec, make, forward);
}

Desc NormProblem::descriptor() const {
  fattn_desc* desc = nullptr;
  succeed((spec.rms ? fattn_rms_norm_create : fattn_layer_norm_create)(spec.dtype, spec.hidden, &desc));
  Desc owner(desc);
  succeed(fattn_norm_set_epsilon(desc, spec.epsilon));
  succeed(fattn_norm_set_zero_centered(desc, spec.zero_centered ? 1 : 0));
  succeed(fattn_desc_set_dropout(desc, spec.dropout));
  succeed(fattn_desc_set_backward(desc, spec.backward ? 1 : 0));
  succeed(fattn_desc_set_aligned(desc, spec.aligned ? 1 : 0));
  succeed(fattn_desc_set_candidate(desc, spec.candidate));
  forward.declare(desc);
  backward.declare(desc);
  return owner;
}

Verdict NormProblem::check(fattn_device* device) {
  const Plan plan = make_plan(device, descriptor().get());
  NormOracle oracle(spec, forward, backward);
  forward.run(device, plan.get(), false);
  Verdict verdict = oracle.judge_forward(forward);
  verdict.add(forward.stray_writes());
  if (spec.backward) {
    backward.run(device, plan.get(), true);
    verdict.add(oracle.judge_backward(backward));
    verdict.add(backward.stray_writes());
  }
  const std::string description = fattn_plan_describe(plan.get());
  if (std::string_view(fattn_device_name(device)).starts_with("hip") &&
      description.find("scratch") != std::string::npos) {
    verdict.faults += "a kernel uses scratch memory\n";
  }
  if (!verdict.passed())
    verdict.faults += fmt::format("rows ({}) of {}\n", fmt::join(spec.rows, ", "), description);
  return verdict;
}

}  // namespace fattn::harness

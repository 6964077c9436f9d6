#include "cpu/dispatch.h"

#include <strings.h>

#include <cstdlib>
#include <xsimd/config/xsimd_cpuid.hpp>

#include "base/error.h"

namespace fattn::cpu {
namespace {

Isa widest_isa() {
  const auto has = xsimd::available_architectures();
  if (has.avx512cd && has.avx512dq && has.avx512bw) return Isa::kAvx512;
  return has.fma3_avx2 ? Isa::kAvx2 : Isa::kBaseline;
}

Isa choose_isa() {
  const Isa widest = widest_isa();
  const char* asked = std::getenv("FATTN_CPU_ISA");
  if (asked == nullptr || *asked == '\0') return widest;
  for (const Isa isa : {Isa::kBaseline, Isa::kAvx2, Isa::kAvx512}) {
    if (isa <= widest && strcasecmp(asked, isa_name(isa)) == 0) return isa;
  }
  fail(FATTN_UNSUPPORTED, "FATTN_CPU_ISA is \"{}\", but this processor runs from {} up to {}", asked,
       isa_name(Isa::kBaseline), isa_name(widest));
}

}  // namespace

Isa chosen_isa() {
  static const Isa isa = choose_isa();
  return isa;
}

const char* isa_name(Isa isa) {
  switch (isa) {
    case Isa::kAvx512: return "avx512";
    case Isa::kAvx2: return "avx2";
    case Isa::kBaseline: break;
  }
  return "baseline";
}

}  // namespace fattn::cpu

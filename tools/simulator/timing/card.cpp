#include "timing/card.h"

#include <algorithm>

namespace fattn::sim::timing {
namespace {

using enum Card::Evidence;

// clang-format off
constexpr Card kCards[] = {
  //                          units dies  boost loaded  knee  memory  last level     L2  atomics latency launch
  {"MI50",         "gfx906",    60,   1,  1.725, 1.725, 0,       850,    0,     0,  1024,    110,    400,   3.0, kNone},
  {"MI100",        "gfx908",   120,   1,  1.502, 1.502, 0,      1040,    0,     0,  2048,    190,    400,   3.0, kNone},
  {"MI250X die",   "gfx90a",   110,   1,  1.700, 1.700, 0,      1340,    0,     0,  4096,    220,    400,   3.0, kNone},
  {"MI300X",       "gfx942",   304,   8,  2.100, 0.949, 0.35,   4300,  256, 11900,  2048,   1134,    400,   5.0, kCalibrated},
  {"MI308X",       "gfx942",    80,   4,  1.420, 1.420, 0,      4300,  256,  5950,  2048,   1134,    400,   5.0, kCompared, false},
  {"MI355X",       "gfx950",   256,   8,  2.400, 1.389, 0.07,   6400,  256, 11900,  2048,   1337,    400,   2.9, kCalibrated},
  {"RX 6900 XT",   "gfx1030",   40,   1,  2.250, 2.250, 0,       460,  128,  1650,  2048,    140,    300,   3.0, kNone},
  {"RX 7900 XTX",  "gfx1100",   48,   1,  2.500, 2.500, 0,       860,   96,  2300,  3072,    240,    300,   3.0, kCompared},
  {"Radeon 8060S", "gfx1151",   20,   1,  2.900, 2.900, 0,       215,   32,  1000,  1024,     90,    300,   3.0, kCompared},
  {"RX 9070 XT",   "gfx1201",   32,   1,  2.970, 2.970, 0,       575,   64,  2000,  4096,    380,    300,   3.0, kCompared},
};
// clang-format on

int round_up(u32 value, int step) { return static_cast<int>((std::max(value, 1U) + step - 1) / step * step); }

int waves_by_registers(const Kernel& kernel) {
  const Target& target = kernel.object->target();
  if (target.family <= Family::kCdna1) return 256 / round_up(std::max(kernel.vgprs, kernel.agprs), 4);
  if (!target.rdna()) return 512 / round_up(kernel.vgprs, 8);
  const std::string_view name = target.processor;
  const bool large = name == "gfx1100" || name == "gfx1101" || name == "gfx1151" || name.starts_with("gfx12");
  const u32 registers = kernel.vgprs * kernel.wave_size / 32;
  return large ? 1536 / round_up(registers, 24) : 1024 / round_up(registers, 16);
}

}  // namespace

std::string Card::label() const {
  return fmt::format("{}{}", name,
                     evidence == kCalibrated ? ""
                     : evidence == kCompared ? ", not fitted"
                                             : ", uncalibrated");
}

double Card::sustained_ghz(double matrix_share) const {
  // At constant power, a cycle lasts in proportion to the energy that it takes.
  const double load = std::max(matrix_share - knee, 0.0) / (1 - knee);
  return 1 / ((1 - load) / boost_ghz + load / loaded_ghz);
}

double Card::flops_per_cycle() const {
  constexpr int kByFamily[] = {256, 1024, 1024, 2048, 4096, 512, 1024, 2048};
  return units * kByFamily[static_cast<int>(target().family)];
}

Card card_named(std::string_view name) {
  const auto* card = std::ranges::find(kCards, name, &Card::name);
  if (card == std::end(kCards)) fail("the timing model has no card named '{}'", name);
  return *card;
}

Card card_for(const Target& target, int units) {
  const auto likeness = [&](const Card& card) {
    return std::tuple(card.target().family == target.family, card.processor == target.processor,
                      card.units == units);
  };
  Card card = std::ranges::max(kCards, {}, likeness);
  if (card.processor != target.processor) {
    const double scale = static_cast<double>(target.compute_units) / card.units;
    for (double* rate : {&card.memory_gbps, &card.last_level_mebibytes, &card.last_level_gbps,
                         &card.l2_bytes_per_cycle, &card.atomic_gbps}) {
      *rate *= scale;
    }
    card.name = card.processor = target.processor;
    card.evidence = kNone;
  }
  if (card.units != units) card.evidence = kNone;
  card.units = units;
  card.dies = std::min(card.dies, units);
  return card;
}

Occupancy occupancy_of(const Launch& launch) {
  const Kernel& kernel = *launch.kernel;
  const Target& target = kernel.object->target();
  const int waves = round_up(launch.threads(), kernel.wave_size) / kernel.wave_size;
  const int slots = target.rdna() ? 16 : target.family <= Family::kCdna1 ? 10 : 8;
  const int lds = static_cast<int>(target.lds_bytes()) * (target.rdna() ? 2 : 1);
  const int lds_step = target.family == Family::kCdna4 ? 1280 : 512;
  Occupancy occupancy = std::ranges::min({Occupancy{kSimds * slots / waves, waves, "wave slots"},
                                          {kSimds * waves_by_registers(kernel) / waves, waves, "registers"},
                                          {lds / round_up(launch.lds_bytes(), lds_step), waves, "LDS"}},
                                         {}, &Occupancy::workgroups);
  if (occupancy.workgroups == 0) {
    fail("{}: a workgroup of {} waves with {} registers each does not fit a compute unit", kernel.name, waves,
         kernel.vgprs);
  }
  return occupancy;
}

}  // namespace fattn::sim::timing

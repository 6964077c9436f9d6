#pragma once

#include <string>

#include "machine/launch.h"

namespace fattn::sim::timing {

// What the model knows of one product beyond its instruction set. docs/timing-model.md says which figures are
// published, which are fitted and which are assumed.
struct Card {
  enum class Evidence : u8 { kNone, kCompared, kCalibrated };

  std::string_view name, processor;
  int units;  // CUs, or pairs of CUs on RDNA
  int dies;
  double boost_ghz;
  double loaded_ghz;  // what the power limit allows while every matrix pipe is busy
  double knee;        // the busy share of the matrix pipes at which the clock starts to fall
  double memory_gbps;
  double last_level_mebibytes, last_level_gbps;  // the Infinity Cache; 0 if there is none
  double l2_bytes_per_cycle;                     // of one die
  double atomic_gbps;
  double memory_latency_ns;
  double launch_us;  // from the end of one kernel to the first instruction of the next
  Evidence evidence;
  bool vector_beside_matrix = true;  // the MI308X ships with this turned off

  const Target& target() const { return find_target(processor); }
  // "MI300X", or "MI100, uncalibrated".
  std::string label() const;
  // `matrix_share` is the busy share of all the card's matrix pipes.
  double sustained_ghz(double matrix_share) const;
  // For fp16 factors: of the matrix pipes, or of the packed dot product where there are none.
  double flops_per_cycle() const;
};

Card card_named(std::string_view name);

// The target's typical card with that many units. A target with no card of its own borrows one of its family.
Card card_for(const Target& target, int units);

constexpr int kSimds = 4;  // in a unit

// How many of the launch's workgroups one unit holds at a time, and what limits that.
struct Occupancy {
  int workgroups;
  int waves;  // of one workgroup
  std::string_view limit;
};

Occupancy occupancy_of(const Launch& launch);

}  // namespace fattn::sim::timing

#pragma once

#include "timing/pipeline.h"

// The time of a launch, in two steps: record what its workgroups do, then estimate how long a card takes.

namespace fattn::sim::timing {

struct Recording {
  std::vector<u32> lengths;    // of every workgroup's first wave; all 1 if scouting failed
  std::vector<Trace> samples;  // by length
  std::vector<Misses> misses;
  bool scouted = false;

  // The workgroups that are no sample, and so have not run.
  std::vector<u64> unsampled() const;
  // About how many wave-instructions the whole launch has.
  double total_steps() const;
};

// Executes the sampled workgroups. Of the card it uses only the counts and cache sizes.
Recording record(const Launch& launch, const Card& card, const Options& options);

struct Estimate {
  double seconds = 0;  // with the cost of launching
  double ghz = 0;
  double cycles = 0;
  double occupied = 0;                    // the share of unit time in which a unit holds a workgroup
  std::array<double, kResources> busy{};  // shares of the whole card over `cycles`
  int crowd = 0;                          // workgroups on a unit
  std::vector<Tally> tallies;             // these two: for each instruction, over the whole launch
  std::vector<std::array<double, kStalls>> stalls;
};

Estimate estimate(const Launch& launch, const Recording& recording, const Card& card);

// Of a memset, or a copy within the device, that reads and writes this much in all.
double streaming_seconds(const Card& card, u64 bytes);

}  // namespace fattn::sim::timing

#include "timing/trace.h"

#include <algorithm>
#include <bit>

#include "timing/banks.h"
#include "timing/cost.h"

namespace fattn::sim::timing {
namespace {

constexpr u32 kSector = 32;  // the least that a store sends to the L2

class Recorder : public Observer {
 public:
  explicit Recorder(const Kernel& kernel)
      : program_(kernel.program().instructions),
        family_(kernel.object->target().family),
        core_(kernel.object->target()),
        lanes_(kernel.wave_size) {}

  std::vector<Trace> traces;

  void begin_workgroup(u64 index, int waves) override {
    traces.push_back({index, std::vector<std::vector<Step>>(waves), std::vector<Tally>(program_.size())});
    cache_.assign(core_.l1_bytes / core_.line_bytes / kWays, {});
  }

  void executed(const Executed& event) override {
    Trace& trace = traces.back();
    Step step{.instruction = static_cast<u32>(&event.instruction - program_.data())};
    Tally& tally = trace.tallies[step.instruction];
    ++tally.executed;
    if (event.instruction.unit == Unit::kLds || !event.lds.empty()) {
      // A permute crosses the LDS's switch without touching a bank.
      int cycles = event.lds.empty() ? lanes_ / 32 : 0;
      for (const LdsAccess& access : event.lds) {
        const BankCycles banks = bank_cycles(access, family_, lanes_);
        cycles += banks.total;
        tally.conflict_cycles += banks.conflicts;
      }
      tally.lds_cycles += cycles;
      step.lds_cycles = cycles;
    }
    if (event.instruction.unit == Unit::kVectorMemory) measure_memory(event, step);
    trace.waves[event.wave].push_back(step);
    ++trace.steps;
  }

  void end_workgroup() override {}

 private:
  static constexpr int kWays = 16;

  // Moves the line to the front of its set, and returns whether it was there.
  bool touch(u64 line) {
    auto& set = cache_[(line * 0x9e3779b97f4a7c15 >> 40) % cache_.size()];
    auto* found = std::find(set.begin(), set.end() - 1, line);
    const bool hit = *found == line;
    std::shift_right(set.begin(), found + 1, 1);
    set.front() = line;
    return hit;
  }

  void measure_memory(const Executed& event, Step& step) {
    if (event.global == nullptr) {
      // Scratch is interleaved by lane, and too large to stay in the vector cache.
      step.bytes = 4 * lanes_;
      step.address_cycles = step.bytes / core_.l1_bytes_per_cycle;
      return;
    }
    const GlobalAccess& access = *event.global;
    const bool loads = event.instruction.transfer == Transfer::kLoad;
    const int line_bits = std::countr_zero<u32>(core_.line_bytes);
    const int piece_bits = loads ? line_bits : std::countr_zero(kSector);
    std::array<u64, kMaxLanes> pieces;
    auto* end = pieces.begin();
    for (int lane : Lanes(access.lanes)) {
      const u64 piece = access.address[lane] >> piece_bits;
      if (end == pieces.begin() || end[-1] != piece) *end++ = piece;
    }
    std::sort(pieces.begin(), end);
    end = std::unique(pieces.begin(), end);
    u32 lines = 0;
    for (const auto* piece = pieces.begin(); piece != end; ++piece) {
      if (piece == pieces.begin() || (piece[0] ^ piece[-1]) >> (line_bits - piece_bits) != 0) ++lines;
      if (!loads || !touch(*piece)) step.bytes += 1 << piece_bits;
    }
    // The cache looks up one line a cycle.
    step.address_cycles = std::max(lines, lanes_ * std::max(access.bytes, 4U) / core_.l1_bytes_per_cycle);
  }

  const std::vector<Instruction>& program_;
  Family family_;
  Core core_;
  int lanes_;
  std::vector<std::array<u64, kWays>> cache_;
};

}  // namespace

std::vector<Trace> trace_workgroups(const Launch& launch, Options options,
                                    const std::vector<u64>& workgroups) {
  Recorder recorder(*launch.kernel);
  options.observer = &recorder;
  options.turn = 256;  // waves keep close together, as they must to share the vector cache
  options.workgroups = workgroups;
  run(launch, options);
  return std::move(recorder.traces);
}

}  // namespace fattn::sim::timing

#include "machine/workgroup.h"

#include <algorithm>
#include <random>

namespace fattn::sim {
namespace {

// Large and finite in every float type, so that it differs from poison both when multiplied by 0 and in a
// maximum.
constexpr u32 kReplayFill = 0x70007000;

u64 lanes_inside(const Region region, const GlobalAccess& access, u64 candidates, int lanes) {
  // Signs of the distances to both ends, over all lanes whether active or not, vectorise and nearly always
  // suffice.
  const u64 last = region.base + region.size - access.bytes;
  u64 signs = 0;
  for (int lane = 0; lane < (lanes & ~31); ++lane)
    signs |= (access.address[lane] - region.base) | (last - access.address[lane]);
  if (static_cast<i64>(signs) >= 0) return candidates;
  u64 inside = 0;
  for (int lane : Lanes(candidates))
    inside |= static_cast<u64>(region.holds(access.address[lane], access.bytes_of(lane))) << lane;
  return inside;
}

}  // namespace

Workgroup::Workgroup(Dispatch& dispatch)
    : dispatch(dispatch),
      checks(dispatch.options.checks),
      lds_bytes_(dispatch.launch.lds_bytes()),
      lds_((lds_bytes_ + 3) / 4),
      tracks_lds_(checks.lds_races || checks.unwritten_lds || checks.waits),
      lds_races_(tracks_lds_ ? lds_bytes_ : 0, checks) {
  const int lanes = dispatch.launch.kernel->wave_size;
  for (int wave = 0; wave * lanes < static_cast<int>(dispatch.launch.threads()); ++wave) {
    waves_.push_back(std::make_unique<Wave>(this, wave, lanes));
  }
}

u64 Workgroup::run(u64 index) {
  index_ = index;
  unwritten_read_ = nullptr;
  agent_ = {.workgroup = index};
  observer_ = dispatch.options.observer;
  if (observer_ != nullptr) observer_->begin_workgroup(index, static_cast<int>(waves_.size()));
  const bool journals = checks.unwritten_lds && lds_bytes_ > 0;
  const u64 executed = run_once(kPoison, journals ? Journal::kRecording : Journal::kOff);
  if (observer_ != nullptr) observer_->end_workgroup();
  observer_ = nullptr;
  // Reading unwritten LDS is harmless if the values are dropped. They are if other values give the same
  // stores.
  if (journals && unwritten_read_ != nullptr) run_once(kReplayFill, Journal::kReplaying);
  return executed;
}

u64 Workgroup::run_once(u32 lds_fill, Journal::Mode mode) {
  std::ranges::fill(lds_, lds_fill);
  lds_races_.reset();
  std::vector<Wave*> order;
  for (const auto& wave : waves_) {
    dispatch.start(*wave, index_);
    wave->waits.reset(dispatch.launch.kernel->object->target());
    wave->journal.start(mode);
    order.push_back(wave.get());
  }

  std::minstd_rand random(dispatch.options.seed * 0x9e3779b97f4a7c15 + index_);
  const auto any = [&](Wave::State state) { return std::ranges::count(order, state, &Wave::state) > 0; };
  u64 executed = 0;
  while (any(Wave::kRunning)) {
    std::shuffle(order.begin(), order.end(), random);
    for (Wave* wave : order) executed += take_turn(*wave);
    if (!any(Wave::kRunning) && any(Wave::kAtBarrier)) pass_barrier();
  }
  return executed;
}

u64 Workgroup::take_turn(Wave& wave) {
  const u64 turn = dispatch.options.turn;
  const Instruction* instruction = nullptr;
  u64 executed = 0;
  try {
    for (; wave.state == Wave::kRunning && executed < turn; ++executed) {
      instruction = wave.next++;
      const u64 exec = wave.exec();
      wave.lds_accesses = 0;
      wave.accessed_global = false;
      if (checks.waits) wave.waits.check(*instruction);
      instruction->execute(wave);
      if (tracks_lds_ && instruction->queue != kQueues) track(wave, *instruction);
      if (observer_ != nullptr) {
        observer_->executed({*instruction, wave.index, exec, std::span(wave.lds).first(wave.lds_accesses),
                             wave.accessed_global ? &wave.global : nullptr});
      }
    }
    if (wave.state == Wave::kEnded) wave.journal.finish();
  } catch (const Fault& fault) {
    report(wave, *instruction, fault.what());
  }
  return executed;
}

void Workgroup::track(Wave& wave, const Instruction& instruction) {
  // A full counter stalls the wave until the oldest entry completes.
  if (wave.waits.full(instruction.queue)) wait(wave, wave.waits.room_for_one(instruction.queue));
  wave.waits.issue(instruction, std::span(wave.lds).first(wave.lds_accesses));
}

void Workgroup::wait(Wave& wave, const std::array<u8, kQueues>& limits) {
  if (!tracks_lds_) return;
  wave.waits.retire(limits, [&](const LdsAccess& landed) { lds_races_.land(wave.index, landed); });
}

void Workgroup::signal_barrier(Wave& wave) {
  if (checks.barriers && (wave.exec() & wave.launched) != wave.launched) {
    fail("barrier divergence: only the lanes {:#x} reach the barrier", wave.exec());
  }
  if (tracks_lds_) lds_races_.arrive(wave.index, wave.waits);
}

void Workgroup::pass_barrier() {
  const auto in_state = [&](Wave::State state) {
    return std::ranges::find_if(waves_, [&](const auto& wave) { return wave->state == state; });
  };
  if (const auto ended = in_state(Wave::kEnded); checks.barriers && ended != waves_.end()) {
    const Wave& waiting = **in_state(Wave::kAtBarrier);
    report(waiting, waiting.current(),
           fmt::format("barrier divergence: wave {} ended without reaching this barrier", (*ended)->index));
  }
  if (tracks_lds_) lds_races_.next_interval();
  for (const auto& wave : waves_) {
    if (wave->state != Wave::kAtBarrier) continue;
    wave->state = Wave::kRunning;
    if (tracks_lds_) lds_races_.resume(wave->index, wave->waits);
  }
}

void Workgroup::access_lds(Wave& wave, LdsAccess& access) {
  u32 highest = 0;
  for (int lane = 0; lane < wave.lanes; ++lane) highest = std::max(highest, access.address[lane]);
  if (u64{highest} + access.bytes > lds_bytes_) {
    for (int lane : Lanes(access.lanes)) {
      if (u64{access.address[lane]} + access.bytes <= lds_bytes_) continue;
      if (checks.lds_bounds) {
        fail(
            "out of bounds: lane {} touches {} bytes at LDS address {:#x}, but the workgroup has {:#x} bytes",
            lane, access.bytes, access.address[lane], lds_bytes_);
      }
      access.lanes &= ~(u64{1} << lane);
    }
  }
  if (tracks_lds_ && lds_races_.access(wave.index, access) && unwritten_read_ == nullptr) {
    unwritten_read_ = &wave.current();
  }
}

void Workgroup::access_global(Wave& wave, Transfer transfer, Sharing sharing) {
  const GlobalAccess& access = wave.global;
  wave.accessed_global = true;
  // Lanes nearly always share one allocation, so they are handled an allocation at a time.
  for (u64 left = access.lanes; left != 0;) {
    const int first = *Lanes(left);
    const Region& region = dispatch.region_of(access.address[first], access.bytes_of(first));
    if (transfer != Transfer::kLoad && !region.writable) fail("{:#x} is read-only", access.address[first]);
    const u64 inside = access.lanes == 1 ? 1 : lanes_inside(region, access, left, wave.lanes);
    if (checks.global_races && region.writable && !wave.journal.replaying()) {
      dispatch.races.access(agent_, region, access, inside, transfer, sharing);
    }
    left &= ~inside;
  }
}

void Workgroup::report(const Wave& wave, const Instruction& instruction, std::string_view problem) const {
  const Kernel& kernel = *dispatch.launch.kernel;
  const Dim3 id = dispatch.position(index_);
  std::string message =
      fmt::format("{}\n  at {}\n  in kernel {} for {}, workgroup ({}, {}, {}), wave {}, seed {}", problem,
                  instruction.listing(), kernel.name, kernel.object->target().processor, id[0], id[1], id[2],
                  wave.index, dispatch.options.seed);
  if (wave.journal.replaying())
    message += "\n  the first read of unwritten LDS is " + unwritten_read_->listing();
  if (instruction.unit == Unit::kUnsupported)
    message += "\n  all that this code object uses and the simulator lacks:" + dispatch.program.unsupported();
  throw Fault(message);
}

}  // namespace fattn::sim

#include "timing/pipeline.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fattn::sim::timing {
namespace {

using Kind = Cost::Kind;
using Time = i64;

constexpr Time kNever = std::numeric_limits<Time>::max();
constexpr int kLdsQueueDepth = 8;  // for each SIMD pair
constexpr int kMemoryQueueDepth = 16;
constexpr int kMissBytesInFlight = 64 << 10;  // for each vector cache

// When the latest entries of a queue leave it.
class History {
 public:
  void push(Time time) { times_[count_++ % times_.size()] = time; }
  // When at most `entries` are left.
  Time down_to(u32 entries) const {
    return entries < times_.size() ? times_[(count_ - 1 - entries) % times_.size()] : 0;
  }

 private:
  std::array<Time, 64> times_{};
  u32 count_ = 0;
};

struct Group;

struct Runner {
  Time ready = kNever;
  const Step* step = nullptr;
  const Step* end = nullptr;
  i64 rank = 0;  // the lowest goes first: priority, then age
  Group* group = nullptr;
  int simd = 0;
  u32 signals = 0;
  Time parked_since = -1;
  std::array<History, kQueues> results;
  std::vector<Time> registers;
};

struct Group {
  std::vector<Runner> runners;
  int alive = 0, arrived = 0;
  u32 releases = 0;
  Time released = 0, drained = 0;
};

struct Simd {
  std::vector<Runner*> runners;  // by rank
  Time next = kNever;
  Time vector = 0, matrix = 0, transcendental = 0, scalar = 0, lds = 0, memory = 0;  // when each port is free
};

struct Pair {
  Time bus = 0;
  History lds_queue;
};

struct Port {
  Time lds = 0, cache = 0;
  History memory_queue;
};

struct Obstacle {
  Time until;
  Stall reason;
};

class Pipeline {
 public:
  Pipeline(const Workload& workload, const MemoryShare& memory)
      : work_(workload), memory_(memory), core_(workload.kernel.object->target()), groups_(workload.copies) {
    usage_.stalls.resize(work_.costs.size());
    int placed = 0;
    for (Group& group : groups_) {
      group.runners.resize(work_.trace.waves.size());
      for (Runner& runner : group.runners) {
        runner.group = &group;
        runner.simd = placed++ % kSimds;
        runner.registers.resize(kRegisters);
        simds_[runner.simd].runners.push_back(&runner);
      }
      start(group, 0);
    }
  }

  Usage run() {
    const int goal = work_.copies * std::max(work_.rounds, 1);
    while (finished_ < goal) {
      Simd& simd = *std::ranges::min_element(simds_, {}, &Simd::next);
      const Time now = simd.next;
      if (now == kNever) fail("{}: the timed waves wait for one another for ever", work_.kernel.name);
      for (Runner* runner : simd.runners) {
        while (runner->ready == now) attempt(*runner, simd, now);
      }
      if (std::exchange(reranked_, false)) {
        for (Simd& each : simds_) std::ranges::sort(each.runners, {}, &Runner::rank);
      }
      simd.next = kNever;
      for (const Runner* runner : simd.runners) simd.next = std::min(simd.next, runner->ready);
    }
    // Copies that were cut short count for as much as they ran.
    const double workgroups = static_cast<double>(issued_) / static_cast<double>(work_.trace.steps);
    usage_.cycles = static_cast<double>(end_) * work_.copies / workgroups;
    for (double& busy : usage_.busy) busy /= workgroups;
    for (const Resource resource : {kMatrixPipe, kVectorAlu}) usage_.busy[resource] /= kSimds;
    for (const Resource resource : {kLdsArray, kVectorCache}) usage_.busy[resource] /= core_.ports;
    for (auto& stalls : usage_.stalls) {
      for (float& cycles : stalls) cycles /= static_cast<float>(workgroups);
    }
    return std::move(usage_);
  }

 private:
  static constexpr i64 kPriorityWeight = i64{1} << 32;

  void wake(Runner& runner, Time time) {
    runner.ready = on_slot(time);
    simds_[runner.simd].next = std::min(simds_[runner.simd].next, runner.ready);
  }

  Time on_slot(Time time) const { return (time + core_.slot - 1) & -Time{core_.slot}; }

  void charge(const Runner& runner, Stall reason, Time cycles) {
    usage_.stalls[runner.step->instruction][reason] += static_cast<float>(cycles);
  }

  void start(Group& group, Time time) {
    group.alive = static_cast<int>(group.runners.size());
    group.arrived = 0;
    group.releases = 0;
    for (size_t i = 0; i < group.runners.size(); ++i) {
      Runner& runner = group.runners[i];
      runner.step = work_.trace.waves[i].data();
      runner.end = runner.step + work_.trace.waves[i].size();
      runner.rank = ++launched_;
      runner.signals = 0;
      wake(runner, time);
    }
    reranked_ = true;
  }

  Pair& pair_of(const Runner& runner) { return pairs_[runner.simd / 2]; }
  Port& port_of(const Runner& runner) { return ports_[runner.simd / 2 % core_.ports]; }

  Obstacle obstacle(Runner& runner, const Cost& cost, const Simd& simd) {
    Obstacle worst{0, kIssuing};
    const auto after = [&](Time time, Stall reason) {
      if (time > worst.until) worst = {time, reason};
    };
    constexpr Stall kResultOf[] = {kMemoryResult, kMemoryResult, kLdsResult, kScalarResult};
    const Stall vector_holder = simd.vector == simd.matrix ? kMatrixBusy : kVectorBusy;
    switch (cost.kind) {
      case Kind::kMatrix: after(simd.matrix, kMatrixBusy); break;
      case Kind::kUnpaired: after(simd.matrix + core_.after_matrix, kMatrixBusy); break;
      case Kind::kTranscendental: after(simd.transcendental, kVectorBusy); break;
      case Kind::kLds:
        after(simd.lds, kOtherIssue);
        after(pair_of(runner).lds_queue.down_to(kLdsQueueDepth - 1), kLdsQueueFull);
        break;
      case Kind::kMemory:
        after(simd.memory, kOtherIssue);
        after(port_of(runner).memory_queue.down_to(kMemoryQueueDepth - 1), kMemoryQueueFull);
        break;
      case Kind::kScalar:
      case Kind::kScalarLoad: after(simd.scalar, kOtherIssue); break;
      case Kind::kWait:
        for (int queue = 0; queue < kQueues; ++queue)
          after(runner.results[queue].down_to(cost.limits[queue]), kResultOf[queue]);
        break;
      default: break;
    }
    if (cost.kind <= Kind::kMatrix) after(simd.vector, vector_holder);
    if (cost.queue != kQueues)
      after(runner.results[cost.queue].down_to(core_.capacity[cost.queue] - 1), kResultOf[cost.queue]);
    for (const u16 reg : cost.reads) after(runner.registers[reg], kDependency);
    return worst;
  }

  void attempt(Runner& runner, Simd& simd, Time now) {
    const Cost& cost = work_.costs[runner.step->instruction];
    if (const Obstacle found = obstacle(runner, cost, simd); found.until > now) {
      runner.ready = on_slot(found.until);
      charge(runner, found.reason, runner.ready - now);
      return;
    }
    if ((cost.kind == Kind::kBarrier || cost.kind == Kind::kAwait) && !pass_barrier(runner, cost, now))
      return;

    const Time next = now + cost.issue;
    runner.ready = next;
    charge(runner, cost.kind == Kind::kIdle ? kOtherIssue : kIssuing, cost.issue);
    for (const u16 reg : cost.writes) runner.registers[reg] = now + cost.latency;
    if (cost.kind <= Kind::kMatrix) {
      simd.vector = now + cost.holds;
      usage_.busy[kVectorAlu] += cost.holds;
    }
    switch (cost.kind) {
      case Kind::kMatrix:
        simd.matrix = now + cost.pipe;
        usage_.busy[kMatrixPipe] += cost.pipe;
        break;
      case Kind::kTranscendental: simd.transcendental = now + cost.pipe; break;
      case Kind::kLds:
        simd.lds = next;
        complete(runner, cost.queue, access_lds(runner, cost, now));
        break;
      case Kind::kMemory:
        simd.memory = next;
        complete(runner, cost.queue, access_memory(runner, now));
        break;
      case Kind::kScalarLoad: complete(runner, cost.queue, now + core_.scalar_latency); [[fallthrough]];
      case Kind::kScalar: simd.scalar = next; break;
      case Kind::kBranch:
        if (runner.step + 1 != runner.end && runner.step[1].instruction != runner.step->instruction + 1) {
          runner.ready += core_.taken_branch;
          charge(runner, kOtherIssue, core_.taken_branch);
        }
        break;
      case Kind::kSignal: signal(runner, now); break;
      case Kind::kPriority:
        runner.rank = (runner.rank & (kPriorityWeight - 1)) - cost.priority * kPriorityWeight;
        reranked_ = true;
        break;
      default: break;
    }
    ++issued_;
    if (++runner.step == runner.end) retire(runner, next);
  }

  static void complete(Runner& runner, Queue queue, Time time) {
    runner.results[queue].push(std::max(time, runner.results[queue].down_to(0)));
  }

  Time access_lds(Runner& runner, const Cost& cost, Time now) {
    Pair& pair = pair_of(runner);
    Port& port = port_of(runner);
    const Time begin = std::max(now, pair.bus);
    pair.bus = begin + cost.pipe;
    port.lds = std::max(now, port.lds) + runner.step->lds_cycles;
    usage_.busy[kLdsArray] += runner.step->lds_cycles;
    const Time done = std::max(pair.bus, port.lds);
    pair.lds_queue.push(done);
    return done + core_.lds_latency;
  }

  Time access_memory(Runner& runner, Time now) {
    const Step& step = *runner.step;
    Port& port = port_of(runner);
    port.cache = std::max(now, port.cache) + step.address_cycles;
    usage_.busy[kVectorCache] += step.address_cycles;
    // A direct-to-LDS load takes its turn in the banks when it is issued, not when it lands.
    port.lds = std::max(now, port.lds) + step.lds_cycles;
    usage_.busy[kLdsArray] += step.lds_cycles;

    const Transfer transfer = work_.kernel.program().instructions[step.instruction].transfer;
    const Misses misses = transfer == Transfer::kLoad    ? work_.misses[step.instruction]
                          : transfer == Transfer::kStore ? Misses{}
                                                         : Misses{0, 0};
    Time served = port.cache;
    Time accepted = port.cache;
    const auto cross = [&](Resource link, double share) {
      const double cycles = step.bytes * share * memory_.cycles_per_byte[link];
      if (cycles == 0) return;
      links_[link] = std::max(links_[link], static_cast<double>(port.cache - step.address_cycles)) + cycles;
      usage_.busy[link] += cycles;
      served = std::max(served, static_cast<Time>(links_[link]));
      accepted = std::max(
          accepted, static_cast<Time>(links_[link] - kMissBytesInFlight * memory_.cycles_per_byte[link]));
    };
    cross(kL2, 1);
    cross(kLastLevel, misses.l2);
    cross(kMemory, misses.last_level);
    cross(kAtomics, transfer == Transfer::kAtomic ? 1 : 0);
    port.memory_queue.push(accepted);
    runner.group->drained = std::max(runner.group->drained, served);
    return served + (step.bytes > 0 ? memory_.latency : core_.l1_latency);
  }

  void signal(Runner& runner, Time now) {
    ++runner.signals;
    ++runner.group->arrived;
    release_if_complete(*runner.group, now);
  }

  void release_if_complete(Group& group, Time now) {
    if (group.arrived == 0 || group.arrived < group.alive) return;
    group.arrived = 0;
    ++group.releases;
    group.released = now + core_.barrier;
    for (Runner& runner : group.runners) {
      if (runner.parked_since >= 0) wake(runner, group.released);
    }
  }

  // Returns false if the wave must wait; it comes here again when it is woken.
  bool pass_barrier(Runner& runner, const Cost& cost, Time now) {
    Group& group = *runner.group;
    if (runner.parked_since >= 0) {
      charge(runner, kAtBarrier, now - std::exchange(runner.parked_since, -1));
      return true;
    }
    if (cost.kind == Kind::kBarrier) signal(runner, now);
    const bool complete = group.releases >= runner.signals;
    if (complete && group.released <= now) return true;
    runner.parked_since = now;
    runner.ready = complete ? on_slot(group.released) : kNever;
    return false;
  }

  void retire(Runner& runner, Time now) {
    Group& group = *runner.group;
    runner.ready = kNever;
    if (--group.alive > 0) return release_if_complete(group, now);
    // A workgroup keeps its place until its stores have left.
    const Time end = std::max(now, group.drained) + core_.l1_latency;
    end_ = work_.rounds > 0 ? now : std::max(end_, end);
    ++finished_;
    if (work_.rounds > 0) start(group, end);
  }

  const Workload& work_;
  const MemoryShare& memory_;
  const Core core_;
  std::vector<Group> groups_;
  std::array<Simd, kSimds> simds_;
  std::array<Pair, 2> pairs_;
  std::array<Port, 2> ports_;
  std::array<double, kResources> links_{};  // when each is free
  Usage usage_;
  Time end_ = 0;
  u64 issued_ = 0;
  int finished_ = 0, launched_ = 0;
  bool reranked_ = false;
};

}  // namespace

Usage run_pipeline(const Workload& workload, const MemoryShare& memory) {
  return Pipeline(workload, memory).run();
}

}  // namespace fattn::sim::timing

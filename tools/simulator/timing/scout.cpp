#include "timing/scout.h"

#include <algorithm>
#include <bit>
#include <bitset>
#include <map>
#include <span>

namespace fattn::sim::timing {
namespace {

constexpr u32 kLongestPath = 1 << 26;

// The compiler spills scalars to single lanes of a vector register. Each such lane counts as a register here.
constexpr size_t kSpillSlots = 512;
using Registers = std::bitset<kRegisters + kSpillSlots>;

// What one result is made from. The halves of a dual-issue pair have nothing to do with each other.
struct Flow {
  Registers reads, writes;
  Registers replaces;                            // the writes that leave nothing of the earlier value
  bool always_known = true, ever_known = false;  // on every path that leads here, and on some
};

struct Node {
  std::vector<Flow> flows;
  std::vector<size_t> successors;
};

Flow flow_of_half(std::string_view text) {
  const Syntax half(text);
  Flow flow;
  flow.writes.set(half.operands.at(0).reg);
  for (const Operand& source : std::span(half.operands).subspan(1)) {
    if (source.is_register()) flow.reads.set(source.reg);
  }
  if (half.mnemonic.starts_with("v_dual_fmac") || half.mnemonic.starts_with("v_dual_dot2acc"))
    flow.reads |= flow.writes;
  if (half.mnemonic.starts_with("v_dual_cndmask")) flow.reads.set(kVcc);
  return flow;
}

std::vector<Flow> flows_of(const Instruction& instruction) {
  constexpr std::string_view kBetweenHalves = " :: ";
  const std::string_view text = instruction.text;
  if (const size_t at = text.find(kBetweenHalves); at != text.npos)
    return {flow_of_half(text.substr(0, at)), flow_of_half(text.substr(at + kBetweenHalves.size()))};
  Flow flow;
  instruction.reads.for_each([&](int reg) { flow.reads.set(reg); });
  instruction.writes.for_each([&](int reg) { flow.writes.set(reg); });
  return {flow};
}

// The vector register and the lane, if the instruction moves a scalar to or from a fixed lane.
std::optional<std::pair<int, u64>> fixed_lane(const Instruction& instruction) {
  const bool writes = instruction.mnemonic == "v_writelane_b32";
  if (!writes && instruction.mnemonic != "v_readlane_b32") return std::nullopt;
  const std::vector<Operand> operands = Syntax(instruction.text).operands;
  if (operands.at(2).kind != Operand::kInteger) return std::nullopt;
  return std::pair(operands[writes ? 0 : 1].reg, operands[2].bits);
}

void separate_spills(const Program& program, std::vector<Node>& nodes) {
  std::map<std::pair<int, u64>, size_t> slots;
  for (const Instruction& instruction : program.instructions) {
    const auto lane = fixed_lane(instruction);
    if (lane && instruction.writes.contains(lane->first) && slots.size() < kSpillSlots)
      slots.try_emplace(*lane, kRegisters + slots.size());
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto lane = fixed_lane(program.instructions[i]);
    if (!lane || !slots.contains(*lane)) continue;
    Flow& flow = nodes[i].flows.front();
    flow.reads.reset(lane->first);
    if (flow.writes[lane->first]) {
      flow.replaces = flow.writes.reset().set(slots[*lane]);
    } else {
      flow.reads.set(slots[*lane]);
    }
  }
}

std::vector<Node> flow_graph(const Program& program) {
  std::vector<Node> nodes(program.instructions.size());
  int narrowed = 0;  // how many changes to EXEC have yet to be undone, going by the order of the text
  for (size_t i = 0; i + 1 < nodes.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    Node& node = nodes[i];
    node.flows = flows_of(instruction);
    const std::string_view name = instruction.mnemonic;
    if (name.starts_with("s_and_saveexec") || name.starts_with("v_cmpx")) ++narrowed;
    if (name.starts_with("s_or_b") && instruction.writes.contains(kExec))
      narrowed = std::max(narrowed - 1, 0);
    for (Flow& flow : node.flows) {
      const bool partial =
          name.starts_with("v_writelane") || (narrowed > 0 && (flow.writes >> kFirstVgpr).any());
      if (!partial) flow.replaces = flow.writes;
    }
    const bool conditional = name.starts_with("s_cbranch");
    if (conditional || instruction.unit != Unit::kBranch) node.successors.push_back(i + 1);
    if (conditional || name == "s_branch") {
      const u32 target = instruction.offset + 4 + 4 * static_cast<i16>(instruction.first_word);
      node.successors.push_back(&program.at(target) - program.instructions.data());
    }
  }
  separate_spills(program, nodes);
  return nodes;
}

bool reads_memory(const Instruction& instruction) {
  return instruction.unit == Unit::kVectorMemory && instruction.transfer == Transfer::kLoad;
}

bool writes_memory(const Instruction& instruction) {
  return instruction.unit == Unit::kVectorMemory && instruction.transfer == Transfer::kStore;
}

// What one wave alone cannot compute, or only by multiplying matrices.
bool is_opaque(const Instruction& instruction, const Flow& flow, Scout::Goal goal) {
  if (reads_memory(instruction)) {
    // Tables are made from 32-bit integers, and tensors come in wider pieces or in halves.
    const bool words = instruction.mnemonic.ends_with("dword") || instruction.mnemonic.ends_with("b32");
    return goal == Scout::Goal::kTables && (!words || flow.writes.none());
  }
  return instruction.unit == Unit::kMatrix || instruction.transfer == Transfer::kAtomic ||
         (instruction.unit == Unit::kLds && instruction.transfer != Transfer::kNone);
}

// Unknown are the opaque instructions and all that depend on them. EXEC is exempt: skipping both the
// instruction that narrows it and the one that restores it leaves it right.
void mark_known(const Program& program, std::vector<Node>& nodes, Scout::Goal goal) {
  struct Possible {
    Registers known, unknown;
  };
  std::vector<Possible> before(nodes.size());
  before.front().known.set();
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      auto [known, unknown] = before[i];
      for (Flow& flow : nodes[i].flows) {
        const bool opaque = is_opaque(program.instructions[i], flow, goal);
        flow.always_known = !opaque && (flow.reads & before[i].unknown).none();
        flow.ever_known = !opaque && (flow.reads & ~before[i].known).none();
        unknown = flow.always_known ? unknown & ~flow.writes : unknown | flow.writes;
        known = flow.ever_known ? known | flow.writes : known & ~flow.writes;
      }
      unknown.reset(kExec).reset(kExec + 1);
      known.set(kExec).set(kExec + 1);
      for (const size_t next : nodes[i].successors) {
        changed |= next <= i && ((unknown & ~before[next].unknown) | (known & ~before[next].known)).any();
        before[next].unknown |= unknown;
        before[next].known |= known;
      }
    }
  }
}

// The instructions whose results reach a root.
std::vector<bool> find_feeders(const std::vector<Node>& nodes, const std::vector<bool>& roots) {
  std::vector<Registers> live(nodes.size());
  std::vector<bool> feeds(nodes.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t i = nodes.size(); i-- > 0;) {
      Registers wanted;
      wanted.set(kExec).set(kExec + 1);
      for (const size_t next : nodes[i].successors) wanted |= live[next];
      Registers read, replaced;
      for (const Flow& flow : nodes[i].flows) {
        const bool feeding = flow.ever_known && (wanted & flow.writes).any();
        if (feeding) feeds[i] = true;
        if (feeding || roots[i]) read |= flow.reads;
        replaced |= flow.replaces;
      }
      wanted = (wanted & ~replaced) | read;
      changed |= wanted != live[i];
      live[i] = wanted;
    }
  }
  return feeds;
}

}  // namespace

Scout::Scout(const Launch& launch, Goal goal)
    : goal_(goal),
      options_{.checks = Checks::parse("none")},
      dispatch_(launch, options_),
      group_(dispatch_),
      wave_(std::make_unique<Wave>(&group_, 0, launch.kernel->wave_size)) {
  const Program& program = dispatch_.program;
  std::vector<Node> nodes = flow_graph(program);
  mark_known(program, nodes, goal);
  std::vector<bool> roots(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    const bool wanted = (goal == Goal::kAddresses && reads_memory(instruction)) ||
                        (goal == Goal::kTables && writes_memory(instruction));
    // LLVM often turns if and else into two branches on a flag, which leaves a path that never runs and on
    // which an address is not set.
    const bool known = std::ranges::all_of(nodes[i].flows, wanted ? &Flow::ever_known : &Flow::always_known);
    roots[i] = known && (wanted || instruction.unit == Unit::kBranch || i + 1 == nodes.size());
    has_accesses_ |= wanted && roots[i];
  }
  needs_values_ = find_feeders(nodes, roots);
  next_needed_.resize(nodes.size());
  for (size_t i = nodes.size(); i-- > 0;)
    next_needed_[i] = roots[i] || needs_values_[i] ? i : next_needed_[i + 1];
}

std::optional<Scout::Path> Scout::follow(u64 workgroup) {
  const Instruction* first = dispatch_.program.instructions.data();
  Wave& wave = *wave_;
  dispatch_.start(wave, workgroup);
  Path path{.effort = 200};
  try {
    for (; wave.state == Wave::kRunning; ++path.effort) {
      const u32 index = next_needed_[wave.next - first];
      path.length += first + index + 1 - wave.next;
      if (path.length > kLongestPath) return std::nullopt;
      wave.next = first + index + 1;
      wave.lds_accesses = 0;
      wave.accessed_global = false;
      if (!reads_memory(first[index])) {
        first[index].execute(wave);
        continue;
      }
      const u64 exec = wave.exec();
      if (!needs_values_[index]) wave.write(Operand::scalar(kExec, 2), exec & -exec);
      first[index].execute(wave);
      wave.write(Operand::scalar(kExec, 2), exec);
      if (const GlobalAccess& access = wave.global;
          goal_ == Goal::kAddresses && wave.accessed_global && access.lanes != 0) {
        path.loads.push_back(
            {index, path.length, access.bytes * std::popcount(exec), access.address[*Lanes(access.lanes)]});
      }
    }
  } catch (const Fault&) {
    return std::nullopt;
  }
  return path;
}

}  // namespace fattn::sim::timing

// Branches, waits, barriers, cache control and hints.

#include "machine/workgroup.h"
#include "ops/binding.h"

namespace fattn::sim {
namespace {

struct Branch {
  bool (*taken)(const Wave&);
  int reads = -1;
};

const Table<Branch> kBranches{
    {"s_branch", {[](const Wave&) { return true; }}},
    {"s_cbranch_scc0", {[](const Wave& w) { return w.s[kScc] == 0; }, kScc}},
    {"s_cbranch_scc1", {[](const Wave& w) { return w.s[kScc] != 0; }, kScc}},
    {"s_cbranch_vccz", {[](const Wave& w) { return (w.pair(kVcc) & w.all) == 0; }, kVcc}},
    {"s_cbranch_vccnz", {[](const Wave& w) { return (w.pair(kVcc) & w.all) != 0; }, kVcc}},
    {"s_cbranch_execz", {[](const Wave& w) { return w.exec() == 0; }, kExec}},
    {"s_cbranch_execnz", {[](const Wave& w) { return w.exec() != 0; }, kExec}},
};

// Those whose operands do not matter.
struct Plain {
  Unit unit;
  void (*execute)(Wave&);
};

void arrive_and_wait(Wave& wave) {
  wave.group->signal_barrier(wave);
  wave.state = Wave::kAtBarrier;
}

const Table<Plain> kPlain{
    {"s_nop v_nop s_setprio s_sleep s_clause s_delay_alu s_waitcnt_depctr s_wait_alu s_waitcnt_expcnt "
     "s_wait_expcnt "
     "s_wait_samplecnt s_wait_bvhcnt s_inst_prefetch s_set_inst_prefetch_distance s_sendmsg s_icache_inv "
     "s_dcache_inv "
     "s_dcache_wb s_gl1_inv buffer_gl0_inv s_singleuse_vdst s_prefetch_data s_prefetch_inst",
     {Unit::kHint, [](Wave&) {}}},
    {"s_endpgm", {Unit::kBranch, [](Wave& w) { w.state = Wave::kEnded; }}},
    {"s_trap", {Unit::kBranch, [](Wave&) { fail("the kernel trapped"); }}},
    {"s_code_end", {Unit::kBranch, [](Wave&) { fail("the wave ran past the end of the code"); }}},
    {"s_barrier", {Unit::kBarrier, arrive_and_wait}},
    {"s_barrier_signal", {Unit::kHint, [](Wave& w) { w.group->signal_barrier(w); }}},
    {"s_barrier_wait", {Unit::kBarrier, [](Wave& w) { w.state = Wave::kAtBarrier; }}},
};

// A wait whose count is its last operand; where there are two counts, the first is in the high byte.
struct Wait {
  Queue low, high = kQueues;
};

const Table<Wait> kWaits{
    {"s_waitcnt_vmcnt s_wait_loadcnt", {kLoadQueue}},
    {"s_waitcnt_vscnt s_wait_storecnt", {kStoreQueue}},
    {"s_wait_dscnt", {kLdsQueue}},
    {"s_wait_kmcnt", {kScalarQueue}},
    {"s_wait_loadcnt_dscnt", {kLdsQueue, kLoadQueue}},
    {"s_wait_storecnt_dscnt", {kLdsQueue, kStoreQueue}},
};

enum class Fence : u8 { kAcquire, kRelease };

const Table<Fence> kFences{
    {"buffer_wbinvl1 buffer_wbinvl1_vol buffer_invl2 buffer_inv buffer_gl1_inv global_inv", Fence::kAcquire},
    {"buffer_wbl2 global_wb", Fence::kRelease},
};

bool bind_wait(Binding& binding) {
  auto& limits = binding.out.limits;
  if (binding.mnemonic == "s_waitcnt") {
    limits[kLoadQueue] = binding.take_integer("vmcnt", kNoLimit);
    limits[kLdsQueue] = limits[kScalarQueue] = binding.take_integer("lgkmcnt", kNoLimit);
    binding.take("expcnt");
  } else if (const Wait* wait = kWaits.find(binding.mnemonic)) {
    const u64 counts = binding.operand(binding.operands.size() - 1).bits;
    limits[wait->low] = counts & 63;
    if (wait->high != kQueues) limits[wait->high] = counts >> 8 & 63;
  } else {
    return false;
  }
  binding.out.unit = Unit::kWait;
  binding.out.execute = [limits](Wave& wave) { wave.group->wait(wave, limits); };
  return true;
}

void bind_branch(Binding& binding, const Branch& branch) {
  if (branch.reads >= 0)
    binding.reads(branch.reads == kScc ? Operand::scalar(kScc) : binding.lane_mask(branch.reads));
  const u32 target = binding.out.offset + 4 + 4 * static_cast<i16>(binding.operand(0).bits);
  binding.out.unit = Unit::kBranch;
  binding.out.execute = [taken = branch.taken, target](Wave& wave) {
    if (taken(wave)) wave.next = &wave.group->dispatch.program.at(target);
  };
}

// s_getpc saves, s_setpc jumps, s_swappc does both.
void bind_jump(Binding& binding, bool saves, bool jumps) {
  const Operand link = saves ? binding.writes(0) : Operand{};
  const Operand target = jumps ? binding.reads(saves ? 1 : 0) : Operand{};
  binding.out.unit = jumps ? Unit::kBranch : Unit::kScalar;
  binding.out.execute = [=](Wave& wave) {
    const Dispatch& dispatch = wave.group->dispatch;
    const u64 back = dispatch.image_base + wave.next->offset;
    if (jumps) wave.next = &dispatch.program.at(wave.read(target) - dispatch.image_base);
    wave.write(link, back);
  };
}

void bind_fence(Binding& binding, Fence fence) {
  // The older instructions have no scope; the newer ones reach other workgroups only with a wide one.
  const bool scoped = binding.target.dies() > 1 || binding.target.family == Family::kRdna4;
  const std::string scope = binding.take("scope").value_or("");
  const bool wide = binding.take_flag("sc1") || !scoped || scope == "SCOPE_DEV" || scope == "SCOPE_SYS";
  binding.take("sc0");
  binding.out.unit = Unit::kHint;
  binding.out.execute = [=](Wave& wave) {
    if (wide) fence == Fence::kAcquire ? wave.group->acquire() : wave.group->release();
  };
}

}  // namespace

bool bind_control(Binding& binding) {
  const std::string& name = binding.mnemonic;
  if (const Plain* plain = kPlain.find(name)) {
    binding.ignore_modifiers();
    binding.out.unit = plain->unit;
    binding.out.execute = plain->execute;
  } else if (const Branch* branch = kBranches.find(name)) {
    bind_branch(binding, *branch);
  } else if (const Fence* fence = kFences.find(name)) {
    bind_fence(binding, *fence);
  } else if (name == "s_getpc_b64" || name == "s_setpc_b64" || name == "s_swappc_b64") {
    bind_jump(binding, name != "s_setpc_b64", name != "s_getpc_b64");
  } else if (name == "s_setreg_b32" && binding.take("hwreg").value_or("").starts_with("HW_REG_FLAT_SCR")) {
    // Scratch has no base address here.
    binding.out.unit = Unit::kHint;
    binding.out.execute = [](Wave&) {};
  } else {
    return bind_wait(binding);
  }
  return true;
}

}  // namespace fattn::sim

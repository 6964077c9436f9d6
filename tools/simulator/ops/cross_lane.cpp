// Instructions in which a lane's result depends on other lanes or on its own number.

#include <bit>

#include "machine/wave.h"
#include "ops/binding.h"

namespace fattn::sim {
namespace {

// The operands in the order printed; the first is the destination.
struct Arguments {
  std::array<Operand, 4> at;
  u32 offset;  // of the LDS forms
  bool reads_inactive, zero_if_inactive;

  const Operand& operator[](size_t index) const { return at[index]; }
};

// Each active lane takes `value(lane)`; all are computed before any is written.
template <class Value>
void produce(Wave& wave, const Operand& to, Value value) {
  Row result;
  for (int lane = 0; lane < wave.lanes; ++lane) result.lane[lane] = value(lane);
  wave.merge(wave.vgpr(to.reg), result.lane, wave.exec());
}

// Through the LDS crossbar, where an inactive lane reads as 0.
template <class Source>
void gather(Wave& wave, const Operand& to, const Operand& from, Source source) {
  const u64 exec = wave.exec();
  const u32* data = wave.vgpr(from.reg);
  produce(wave, to, [&](int lane) {
    const int other = source(lane);
    return bit(exec, other) ? data[other] : 0;
  });
}

// RDNA's crossbar spans 32 lanes, even in a wave of 64.
template <int kSpan>
int addressed_lane(Wave& wave, const Arguments& a, int lane) {
  return (lane & -kSpan) | static_cast<int>((wave.vgpr(a[1].reg)[lane] + a.offset) / 4 % kSpan);
}

template <int kSpan>
void backward_permute(Wave& wave, const Arguments& a) {
  gather(wave, a[0], a[2], [&](int lane) { return addressed_lane<kSpan>(wave, a, lane); });
}

template <int kSpan>
void forward_permute(Wave& wave, const Arguments& a) {
  Row result{};
  for (int lane : Lanes(wave.exec()))
    result.lane[addressed_lane<kSpan>(wave, a, lane)] = wave.read(a[2], lane);
  wave.merge(wave.vgpr(a[0].reg), result.lane, wave.exec());
}

void swizzle(Wave& wave, const Arguments& a) {
  const int pattern = static_cast<int>(wave.current().first_word & 0xffff);
  if (pattern >= 0xc000) fail("the rotate and FFT swizzles are not modelled");
  gather(wave, a[0], a[1], [&](int lane) {
    if (pattern >= 0x8000) return (lane & ~3) | (pattern >> (2 * (lane & 3)) & 3);
    return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
  });
}

// Each lane picks within its own row of 16, or within the neighbouring one.
template <int kOtherRow>
void permute_rows(Wave& wave, const Arguments& a) {
  const u64 picks = static_cast<u32>(wave.read(a[2])) | wave.read(a[3]) << 32;
  const u64 readable = a.reads_inactive ? wave.all : wave.exec();
  produce(wave, a[0], [&](int lane) {
    const int other = ((lane & ~15) ^ kOtherRow) | static_cast<int>(picks >> (4 * (lane & 15)) & 15);
    return bit(readable, other) ? wave.read(a[1], other) : a.zero_if_inactive ? 0 : wave.read(a[0], lane);
  });
}

// The odd groups of the first register change places with the even groups of the second.
template <int kGroup>
void swap_groups(Wave& wave, const Arguments& a) {
  if (wave.exec() != wave.all) fail("swapping lanes while some are inactive is not modelled");
  for (int lane = 0; lane < wave.lanes; ++lane) {
    if ((lane & kGroup) == 0) std::swap(wave.vgpr(a[0].reg)[lane + kGroup], wave.vgpr(a[1].reg)[lane]);
  }
}

template <int kFirstLane>
void count_lower_lanes(Wave& wave, const Arguments& a) {
  produce(wave, a[0], [&](int lane) {
    return std::popcount(wave.read(a[1], lane) & static_cast<u32>(low_bits(lane) >> kFirstLane)) +
           wave.read(a[2], lane);
  });
}

int chosen_lane(const Wave& wave, const Operand& operand) {
  return static_cast<int>(wave.read(operand) % wave.lanes);
}

using Execute = void (*)(Wave&, const Arguments&);

const Table<Execute> kOps{
    {"v_readfirstlane_b32",
     [](Wave& w, const Arguments& a) { w.write(a[0], w.read(a[1], w.exec() != 0 ? *Lanes(w.exec()) : 0)); }},
    {"v_readlane_b32",
     [](Wave& w, const Arguments& a) { w.write(a[0], w.read(a[1], chosen_lane(w, a[2]))); }},
    {"v_writelane_b32",
     [](Wave& w, const Arguments& a) { w.vgpr(a[0].reg)[chosen_lane(w, a[2])] = w.read(a[1]); }},
    {"v_mbcnt_lo_u32_b32", count_lower_lanes<0>},
    {"v_mbcnt_hi_u32_b32", count_lower_lanes<32>},
    {"v_permlane16_b32", permute_rows<0>},
    {"v_permlanex16_b32", permute_rows<16>},
    {"v_permlane16_swap_b32", swap_groups<16>},
    {"v_permlane32_swap_b32", swap_groups<32>},
    {"ds_bpermute_b32", backward_permute<64>},
    {"ds_bpermute_b32+rdna", backward_permute<32>},
    {"ds_permute_b32", forward_permute<64>},
    {"ds_permute_b32+rdna", forward_permute<32>},
    {"ds_swizzle_b32", swizzle},
};

}  // namespace

bool bind_cross_lane(Binding& binding) {
  const std::string& name = binding.mnemonic;
  const Execute* execute = binding.target.rdna() ? kOps.find(name + "+rdna") : nullptr;
  if (execute == nullptr) execute = kOps.find(name);
  if (execute == nullptr) return false;

  Arguments arguments{};
  arguments.at[0] = binding.writes(0);
  for (size_t i = 1; i < binding.operands.size(); ++i) {
    Operand& source = arguments.at.at(i) = binding.reads(i);
    if (source.kind == Operand::kReal)
      source.bits = std::bit_cast<u32>(static_cast<float>(std::bit_cast<double>(source.bits)));
  }
  if (name.find("_swap") != std::string::npos) {
    binding.reads(0);
    binding.writes(1);
    // Both concern inactive lanes only.
    binding.take("fi");
    binding.take("bound_ctrl");
  }
  const std::vector<int> controls = binding.take_list("op_sel");
  arguments.reads_inactive = !controls.empty() && controls[0] != 0;
  arguments.zero_if_inactive = controls.size() > 1 && controls[1] != 0;
  if (name == "ds_swizzle_b32") binding.take("offset");
  arguments.offset = binding.take_integer("offset");

  binding.out.unit = name.starts_with("ds_") ? Unit::kLds : Unit::kVector;
  if (binding.out.unit == Unit::kLds) binding.out.queue = kLdsQueue;
  binding.out.execute = [arguments, execute = *execute](Wave& wave) { execute(wave, arguments); };
  return true;
}

}  // namespace fattn::sim

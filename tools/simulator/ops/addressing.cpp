#include "ops/addressing.h"

#include "machine/dispatch.h"
#include "ops/transfer.h"

namespace fattn::sim {
namespace {

constexpr Row kZeros{};

// A buffer's descriptor: four SGPRs.
struct Descriptor {
  enum Range : u8 { kIndexAndOffset, kIndex, kNotEmpty, kRaw };  // RDNA's OOB_SELECT

  Descriptor(const u32* words, Family family, bool indexed)
      : base((words[0] | u64{words[1]} << 32) & low_bits(48)),
        stride(words[1] >> 16 & 0x3fff),
        records(words[2]) {
    const bool rdna = family >= Family::kRdna2;
    if (words[1] >> (family >= Family::kRdna3 ? 30 : 31) != 0) fail("swizzled buffers are not modelled");
    if ((words[3] & (rdna ? 0x7f000 : 0x78000)) == 0) {
      fail("word 3 of the buffer descriptor, {:#x}, has no data format, so the hardware drops the access",
           words[3]);
    }
    range = rdna ? static_cast<Range>(words[3] >> 28 & 3) : indexed && stride != 0 ? kIndex : kRaw;
  }

  // How many bytes from `offset` on are in range. A raw buffer's check includes the scalar offset, though
  // LLVM's manual says otherwise: AMD's own attention kernels need that to stay inside their tensors.
  u64 available(u32 index, u64 offset, u32 scalar_offset) const {
    if (range == kRaw) offset += scalar_offset;
    if (range == kNotEmpty) return records != 0 ? ~0U : 0;
    if (range != kRaw && index >= records) return 0;
    const u32 limit = range == kRaw ? records : stride;
    return range == kIndex ? ~0U : offset < limit ? limit - offset : 0;
  }

  u64 base;
  u32 stride, records;
  Range range;
};

}  // namespace

Addressing::Addressing(Binding& binding, Kind kind, size_t vector, size_t scalar)
    : kind_(kind),
      family_(binding.target.family),
      indexed_(binding.take_flag("idxen")),
      offset_by_lane_(binding.take_flag("offen")),
      offset_(static_cast<i32>(binding.take_integer("offset"))),
      vector_(binding.reads(vector)),
      scalar_(kind == kFlat ? Operand{} : binding.reads(scalar)),
      scalar_offset_(kind == kBuffer ? binding.reads(scalar + 1) : Operand{}) {}

Addressing::Space Addressing::locate(Wave& wave, u32 bytes) const {
  GlobalAccess& access = wave.global;
  access.lanes = wave.exec();
  access.bytes = bytes;
  access.clipped = 0;
  if (kind_ == kBuffer) return locate_in_buffer(wave);

  const u64 base = wave.read(scalar_) + offset_;
  if (kind_ == kScratch) {
    for (int lane = 0; lane < wave.lanes; ++lane)
      access.address[lane] = static_cast<u32>(base + wave.read(vector_, lane));
    return Space::kScratch;
  }
  const u32* low = wave.vgpr(vector_.reg);
  const u32* high = vector_.count == 2 ? wave.vgpr(vector_.reg + 1) : kZeros.lane;
  const int lanes = wave.lanes & ~31;
#pragma GCC ivdep
  for (int lane = 0; lane < lanes; ++lane) access.address[lane] = base + (low[lane] | u64{high[lane]} << 32);
  if (kind_ == kGlobal || access.lanes == 0) return Space::kMemory;
  const u64 aperture = access.address[*Lanes(access.lanes)] & ~low_bits(32);
  if (aperture == kSharedAperture)
    fail("flat access to LDS is not modelled: keep the pointer in the LDS address space");
  if (aperture != kPrivateAperture) return Space::kMemory;
  for (u64& address : access.address) address -= kPrivateAperture;
  return Space::kScratch;
}

Addressing::Space Addressing::locate_in_buffer(Wave& wave) const {
  GlobalAccess& access = wave.global;
  const u32* words = &wave.s[scalar_.reg];
  const u32 scalar_offset = wave.read(scalar_offset_);

  const u32* indices = indexed_ ? wave.vgpr(vector_.reg) : kZeros.lane;
  const u32* offsets = offset_by_lane_ ? wave.vgpr(vector_.reg + (indexed_ ? 1 : 0)) : kZeros.lane;
  if ((words[3] & kScratchDescriptor) != 0) {
    // Scalar offsets into scratch count the bytes of the whole wave.
    for (int lane : Lanes(access.lanes))
      access.address[lane] = offsets[lane] + offset_ + (words[0] + scalar_offset) / wave.lanes;
    return Space::kScratch;
  }
  if (access.lanes == 0) return Space::kMemory;

  const Descriptor descriptor(words, family_, indexed_);
  // If the largest index and offset are in range, so is every lane.
  const u64 base = descriptor.base + scalar_offset;
  const u32 stride = descriptor.stride;
  const u32 constant = offset_;
  const int lanes = wave.lanes & ~31;
  u32 last_index = 0;
  u32 last_offset = 0;
#pragma GCC ivdep
  for (int lane = 0; lane < lanes; ++lane) {
    access.address[lane] = base + static_cast<u32>(indices[lane] * stride + offsets[lane] + constant);
    last_index = std::max(last_index, indices[lane]);
    last_offset = std::max(last_offset, offsets[lane] + constant);
  }
  if (descriptor.available(last_index, last_offset, scalar_offset) >= access.bytes) return Space::kMemory;

  for (int lane : Lanes(access.lanes)) {
    const u64 available = descriptor.available(indices[lane], offsets[lane] + constant, scalar_offset);
    if (available >= access.bytes) continue;
    // Each dword is checked on its own.
    access.clipped_bytes[lane] = available & ~3U;
    available < 4 ? access.lanes &= ~(u64{1} << lane) : access.clipped |= u64{1} << lane;
  }
  return Space::kMemory;
}

}  // namespace fattn::sim

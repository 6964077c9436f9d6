#include "check/lds_races.h"

#include <emmintrin.h>

#include <algorithm>
#include <cstring>

namespace fattn::sim {
namespace {

// A mark is one of these, or a wave's number plus one.
constexpr u8 kNobody = 0;
constexpr u8 kInFlight = 0x40;  // added to the number of the wave whose direct-to-LDS load it is
constexpr u8 kSeveral = 0x80;   // readers, or waves using atomics
constexpr u8 kUnwritten = 0xff;

using Marks = u8 __attribute__((vector_size(16)));

u8 mark_of(int wave) { return wave + 1; }

u8 writer_mark(u8 self, const LdsAccess& access) {
  if (access.transfer == Transfer::kAtomic) return kSeveral;
  return access.from_memory ? self | kInFlight : self;
}

template <int kBytes>
Marks load(const u8* marks) {
  Marks loaded{};
  if constexpr (kBytes == 16 || kBytes == 12) {
    std::memcpy(&loaded, marks, kBytes);
  } else {
    i64 low = 0;
    std::memcpy(&low, marks, kBytes);
    loaded = reinterpret_cast<Marks>(_mm_cvtsi64_si128(low));
  }
  return loaded;
}

bool any(Marks flags) { return _mm_movemask_epi8(reinterpret_cast<__m128i>(flags)) != 0; }

std::string name_of(u8 mark) {
  return mark == kSeveral ? "other waves" : fmt::format("wave {}", (mark & ~kInFlight) - 1);
}

}  // namespace

LdsRaces::LdsRaces(u32 bytes, const Checks& checks) : checks_(checks), writer_(bytes), reader_(bytes) {}

void LdsRaces::reset() {
  std::ranges::fill(writer_, kUnwritten);
  std::ranges::fill(reader_, kNobody);
  arrived_ = 0;
  for (auto& carried : carried_) carried.clear();
}

// Returns whether another wave's mark, or a load in flight, is in the way. Reads mark as they go.
template <int kBytes>
bool LdsRaces::scan(u8 self, const LdsAccess& access, bool& unwritten) {
  const u8 compatible = access.transfer == Transfer::kLoad ? self : writer_mark(self, access);
  const bool loads = access.transfer == Transfer::kLoad;
  const u8* writers = writer_.data();
  u8* readers = reader_.data();
  Marks conflicts{};
  Marks fresh{};
  for (int lane : Lanes(access.lanes)) {
    const u32 address = access.address[lane];
    const Marks writer = load<kBytes>(writers + address);
    const Marks reader = load<kBytes>(readers + address);
    const auto other_reader = (reader != kNobody) & (reader != self);
    fresh |= writer == kUnwritten;
    conflicts |= (writer != kNobody) & (writer != kUnwritten) & (writer != self) & (writer != compatible);
    if (loads) {
      const Marks marked = other_reader ? Marks{} + kSeveral : Marks{} + self;
      std::memcpy(readers + address, &marked, kBytes);
    } else {
      conflicts |= other_reader;
    }
  }
  unwritten = any(fresh) && access.transfer != Transfer::kStore;
  return any(conflicts);
}

bool LdsRaces::access(int wave, const LdsAccess& access) {
  const u8 self = mark_of(wave);
  bool unwritten = false;
  bool conflict = false;
  switch (access.bytes) {
    case 1: conflict = scan<1>(self, access, unwritten); break;
    case 2: conflict = scan<2>(self, access, unwritten); break;
    case 4: conflict = scan<4>(self, access, unwritten); break;
    case 8: conflict = scan<8>(self, access, unwritten); break;
    case 12: conflict = scan<12>(self, access, unwritten); break;
    default: conflict = scan<16>(self, access, unwritten);
  }
  if (conflict) explain(wave, access);
  if (access.transfer != Transfer::kLoad) mark(wave, access);
  if (bit(arrived_, wave) && !access.from_memory) carried_[wave].push_back(access);
  return unwritten;
}

void LdsRaces::mark(int wave, const LdsAccess& access) {
  const u8 self = mark_of(wave);
  const u8 written = writer_mark(self, access);
  for (int lane : Lanes(access.lanes)) {
    const u32 address = access.address[lane];
    if (access.transfer != Transfer::kLoad) {
      std::memset(&writer_[address], written, access.bytes);
      continue;
    }
    for (u8& reader : std::span(reader_).subspan(address, access.bytes)) {
      reader = reader == kNobody || reader == self ? self : kSeveral;
    }
  }
}

void LdsRaces::land(int wave, const LdsAccess& access) {
  LdsAccess landed = access;
  landed.from_memory = false;
  mark(wave, landed);
  if (bit(arrived_, wave)) carried_[wave].push_back(landed);
}

void LdsRaces::arrive(int wave, const Waits& waits) {
  arrived_ |= 1U << wave;
  waits.for_each_lds_access([&](const LdsAccess& access) {
    if (access.transfer != Transfer::kLoad && !access.from_memory) carried_[wave].push_back(access);
  });
}

void LdsRaces::next_interval() {
  for (u8& writer : writer_) writer = writer == kUnwritten ? kUnwritten : kNobody;
  std::ranges::fill(reader_, kNobody);
  arrived_ = 0;
}

void LdsRaces::resume(int wave, const Waits& waits) {
  for (const LdsAccess& access : carried_[wave]) mark(wave, access);
  carried_[wave].clear();
  waits.for_each_lds_access([&](const LdsAccess& access) {
    if (access.from_memory) mark(wave, access);
  });
}

void LdsRaces::explain(int wave, const LdsAccess& access) const {
  const u8 self = mark_of(wave);
  const bool loads = access.transfer == Transfer::kLoad;
  for (int lane : Lanes(access.lanes)) {
    for (u32 address = access.address[lane]; address < access.address[lane] + access.bytes; ++address) {
      const u8 writer = writer_[address];
      const u8 reader = reader_[address];
      const bool written = writer != kNobody && writer != kUnwritten && writer != self &&
                           (loads || writer != writer_mark(self, access));
      const bool own = (writer & ~kInFlight) == self;
      if (checks_.waits && written && own)
        fail("missing wait: the wave's load to LDS address {:#x} may still be in flight", address);
      if (checks_.lds_races && written && !own) {
        fail("LDS race: {} wrote address {:#x}, with no wait and barrier since", name_of(writer), address);
      }
      if (checks_.lds_races && !loads && reader != kNobody && reader != self) {
        fail("LDS race: {} read address {:#x}, with no barrier since", name_of(reader), address);
      }
    }
  }
}

}  // namespace fattn::sim

#pragma once

// What LDS, global, buffer and scratch instructions have in common: data formats and atomic operations.

#include <cstring>

#include "machine/wave.h"
#include "ops/binding.h"

namespace fattn::sim {

// What each lane moves.
struct Format {
  enum Half : u8 { kWhole, kLow, kHigh };  // the d16 forms use half a register

  u8 bytes;
  bool is_signed = false;
  Half half = kWhole;

  int words() const { return (bytes + 3) / 4; }
};

// By the end of the mnemonic: "dwordx2", "b64", "ubyte_d16_hi".
const Format* find_format(std::string_view suffix);

struct AtomicOp {
  u64 (*apply)(u64 old, u64 data, u64 expected);
  u8 bytes = 4;
  bool compares = false;
};

// By the operation's part of the mnemonic: "add_f32", "smax", "cmpswap_b32".
const AtomicOp* find_atomic(std::string_view name);

// Applies the operation to the memory and returns what was there.
u64 apply_atomic(const AtomicOp& op, u8* memory, u64 data, u64 expected);

// A lane's value in one register or two.
u64 read_lane(const Row* rows, int lane, u32 bytes);
void write_lane(Row* rows, int lane, u32 bytes, u64 value);

// Extends narrow data and writes it to the active lanes.
void deliver(Wave& wave, const Format& format, Row* data, int reg);

// The registers that a store sends. `spare` is used if the data must first be moved.
const Row* outgoing(Wave& wave, const Format& format, int reg, Row& spare);

template <class Visit>
void with_constant_size(u32 bytes, Visit visit) {
  switch (bytes) {
    case 1: return visit.template operator()<1>();
    case 2: return visit.template operator()<2>();
    case 4: return visit.template operator()<4>();
    case 8: return visit.template operator()<8>();
    case 12: return visit.template operator()<12>();
    default: return visit.template operator()<16>();
  }
}

// A lane's bytes are contiguous at `pointer(lane)`, and lie across registers in `data`.
template <class Pointer>
void load_lanes(u64 lanes, u32 bytes, Row* data, Pointer pointer) {
  with_constant_size(bytes, [&]<int kBytes> {
    for (int lane : Lanes(lanes)) {
      const u8* from = pointer(lane);
#pragma GCC unroll 4
      for (int at = 0; at < kBytes; at += 4) {
        u32 word = 0;
        std::memcpy(&word, from + at, kBytes < 4 ? kBytes : 4);
        data[at / 4].lane[lane] = word;
      }
    }
  });
}

template <class Pointer>
void store_lanes(u64 lanes, u32 bytes, const Row* data, Pointer pointer) {
  with_constant_size(bytes, [&]<int kBytes> {
    for (int lane : Lanes(lanes)) {
      u8* to = pointer(lane);
#pragma GCC unroll 4
      for (int at = 0; at < kBytes; at += 4)
        std::memcpy(to + at, &data[at / 4].lane[lane], kBytes < 4 ? kBytes : 4);
    }
  });
}

}  // namespace fattn::sim

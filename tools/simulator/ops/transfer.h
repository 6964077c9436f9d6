#pragma once

// What LDS, global, buffer and scratch instructions have in common: data formats and atomic operations.

#include <immintrin.h>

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
[[gnu::always_inline]] inline void with_constant_size(u32 bytes, Visit visit) {
  switch (bytes) {
    case 1: return visit.template operator()<1>();
    case 2: return visit.template operator()<2>();
    case 4: return visit.template operator()<4>();
    case 8: return visit.template operator()<8>();
    case 12: return visit.template operator()<12>();
    default: return visit.template operator()<16>();
  }
}

// Eight lanes from `first` on, by transposing in SIMD registers.
template <int kBytes, class Pointer>
void load_eight(int first, Row* data, Pointer pointer) {
  const auto one = [&](int lane) {
    const auto* from = reinterpret_cast<const __m128i*>(pointer(first + lane));
    return kBytes == 16 ? _mm_loadu_si128(from) : _mm_loadl_epi64(from);
  };
  const auto put = [&](int word, __m256i lanes) {
    _mm256_store_si256(reinterpret_cast<__m256i*>(data[word].lane + first), lanes);
  };
  const __m256i a = _mm256_set_m128i(one(4), one(0));
  const __m256i b = _mm256_set_m128i(one(5), one(1));
  const __m256i c = _mm256_set_m128i(one(6), one(2));
  const __m256i d = _mm256_set_m128i(one(7), one(3));
  put(0, _mm256_unpacklo_epi64(_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d)));
  put(1, _mm256_unpackhi_epi64(_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d)));
  if constexpr (kBytes == 16) {
    put(2, _mm256_unpacklo_epi64(_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d)));
    put(3, _mm256_unpackhi_epi64(_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d)));
  }
}

// A lane's bytes are contiguous at `pointer(lane)`, and lie across registers in `data`.
template <class Pointer>
void load_lanes(u64 lanes, u32 bytes, Row* data, Pointer pointer) {
  with_constant_size(bytes, [&]<int kBytes> {
    u64 left = lanes;
    for (int first = 0; (kBytes == 8 || kBytes == 16) && (left >> first & 0xff) == 0xff;
         first = (first + 8) % kMaxLanes) {
      load_eight<kBytes>(first, data, pointer);
      left &= ~(u64{0xff} << first);
    }
    for (int lane : Lanes(left)) {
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

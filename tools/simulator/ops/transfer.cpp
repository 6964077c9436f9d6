#include "ops/transfer.h"

#include <atomic>
#include <cmath>

#include "ops/numbers.h"

namespace fattn::sim {
namespace {

const Table<Format> kFormats{
    {"ubyte u8 byte b8", {1}},
    {"sbyte i8", {1, true}},
    {"ushort u16 short b16", {2}},
    {"sshort i16", {2, true}},
    {"dword b32", {4}},
    {"dwordx2 b64", {8}},
    {"dwordx3 b96", {12}},
    {"dwordx4 b128", {16}},
    {"dwordx8 b256", {32}},
    {"dwordx16 b512", {64}},
    {"ubyte_d16 d16_u8 u8_d16", {1, false, Format::kLow}},
    {"sbyte_d16 d16_i8 i8_d16", {1, true, Format::kLow}},
    {"short_d16 d16_b16 u16_d16", {2, false, Format::kLow}},
    {"ubyte_d16_hi d16_hi_u8 u8_d16_hi byte_d16_hi d16_hi_b8 b8_d16_hi", {1, false, Format::kHigh}},
    {"sbyte_d16_hi d16_hi_i8 i8_d16_hi", {1, true, Format::kHigh}},
    {"short_d16_hi d16_hi_b16 u16_d16_hi b16_d16_hi", {2, false, Format::kHigh}},
};

template <float (*kWiden)(u32), u32 (*kNarrow)(float)>
u64 add_pairs(u64 old, u64 data, u64 /*expected*/) {
  return kNarrow(kWiden(old) + kWiden(data)) | kNarrow(kWiden(old >> 16) + kWiden(data >> 16)) << 16;
}

u64 add(u64 old, u64 data, u64 /*expected*/) { return old + data; }
u64 exchange(u64 /*old*/, u64 data, u64 /*expected*/) { return data; }
u64 compare_swap(u64 old, u64 data, u64 expected) { return old == expected ? data : old; }

const Table<AtomicOp> kAtomics{
    {"add add_u32", {add}},
    {"add_x2 add_u64", {add, 8}},
    {"swap swap_b32 wrxchg_b32 storexchg_b32", {exchange}},
    {"swap_x2 swap_b64", {exchange, 8}},
    {"cmpswap cmpswap_b32 cmpst_b32 cmpstore_b32", {compare_swap, 4, true}},
    {"cmpswap_x2 cmpswap_b64 cmpst_b64 cmpstore_b64", {compare_swap, 8, true}},
    {"sub sub_u32", {[](u64 old, u64 data, u64) { return old - data; }}},
    {"and and_b32", {[](u64 old, u64 data, u64) { return old & data; }}},
    {"or or_b32", {[](u64 old, u64 data, u64) { return old | data; }}},
    {"xor xor_b32", {[](u64 old, u64 data, u64) { return old ^ data; }}},
    {"umin min_u32", {[](u64 old, u64 data, u64) { return least(old, data); }}},
    {"umax max_u32", {[](u64 old, u64 data, u64) { return greatest(old, data); }}},
    {"smin min_i32", {[](u64 old, u64 data, u64) -> u64 { return least<i32>(old, data); }}},
    {"smax max_i32", {[](u64 old, u64 data, u64) -> u64 { return greatest<i32>(old, data); }}},
    {"inc inc_u32", {[](u64 old, u64 data, u64) { return old >= data ? 0 : old + 1; }}},
    {"dec dec_u32", {[](u64 old, u64 data, u64) { return old == 0 || old > data ? data : old - 1; }}},
    {"add_f32", {[](u64 old, u64 data, u64) -> u64 { return bits_of(as_float(old) + as_float(data)); }}},
    {"fmin min_f32 min_num_f32",
     {[](u64 old, u64 data, u64) -> u64 { return bits_of(std::fmin(as_float(old), as_float(data))); }}},
    {"fmax max_f32 max_num_f32",
     {[](u64 old, u64 data, u64) -> u64 { return bits_of(std::fmax(as_float(old), as_float(data))); }}},
    {"pk_add_f16", {add_pairs<from_f16, to_f16>}},
    {"pk_add_bf16", {add_pairs<from_bf16, to_bf16>}},
};

template <class T>
u64 update(const AtomicOp& op, u8* memory, u64 data, u64 expected) {
  if (reinterpret_cast<u64>(memory) % sizeof(T) != 0)
    fail("an atomic's address is not a multiple of {}", sizeof(T));
  const std::atomic_ref<T> cell(*reinterpret_cast<T*>(memory));
  T old = cell.load();
  while (!cell.compare_exchange_weak(old, static_cast<T>(op.apply(old, data, expected)))) {
  }
  return old;
}

}  // namespace

const Format* find_format(std::string_view suffix) { return kFormats.find(suffix); }
const AtomicOp* find_atomic(std::string_view name) { return kAtomics.find(name); }

u64 apply_atomic(const AtomicOp& op, u8* memory, u64 data, u64 expected) {
  return op.bytes == 8 ? update<u64>(op, memory, data, expected) : update<u32>(op, memory, data, expected);
}

u64 read_lane(const Row* rows, int lane, u32 bytes) {
  return rows[0].lane[lane] | (bytes == 8 ? u64{rows[1].lane[lane]} << 32 : 0);
}

void write_lane(Row* rows, int lane, u32 bytes, u64 value) {
  rows[0].lane[lane] = value;
  if (bytes == 8) rows[1].lane[lane] = value >> 32;
}

void deliver(Wave& wave, const Format& format, Row* data, int reg) {
  if (format.bytes < 4) {
    const u32 sign = format.is_signed ? 1U << (8 * format.bytes - 1) : 0;
    const u32 shift = format.half == Format::kHigh ? 16 : 0;
    for (u32& lane : data->lane) lane = ((lane ^ sign) - sign) << shift;
  }
  const u32 replaced = format.half == Format::kWhole ? ~0U
                       : format.half == Format::kLow ? 0xffff
                                                     : 0xffff0000;
  for (int word = 0; word < format.words(); ++word)
    wave.merge(wave.vgpr(reg + word), data[word].lane, wave.exec(), replaced);
}

const Row* outgoing(Wave& wave, const Format& format, int reg, Row& spare) {
  if (format.half != Format::kHigh) return wave.rows(reg);
  for (int lane = 0; lane < kMaxLanes; ++lane) spare.lane[lane] = wave.vgpr(reg)[lane] >> 16;
  return &spare;
}

}  // namespace fattn::sim

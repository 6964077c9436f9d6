#include "machine/workgroup.h"
#include "ops/transfer.h"

namespace fattn::sim {
namespace {

struct LdsOp {
  Format format{};
  Operand address, result;
  int places = 1;  // two for read2 and write2
  std::array<u32, 2> offsets{};
  std::array<Operand, 2> data;
  int transposed_bits = 0;
};

const LdsAccess& locate(Wave& wave, const LdsOp& op, int place, Transfer transfer) {
  LdsAccess& access = wave.lds[wave.lds_accesses++];
  access.lanes = wave.exec();
  access.bytes = op.format.bytes;
  access.transfer = transfer;
  access.from_memory = false;
  const u32* __restrict base = wave.vgpr(op.address.reg);
  const u32 offset = op.offsets[place];
  for (int lane = 0; lane < kMaxLanes; ++lane) access.address[lane] = base[lane] + offset;
  wave.group->access_lds(wave, access);
  return access;
}

// Sixteen lanes read a matrix with 16 columns, 64 bits each in row-major order, and each is given one column.
template <class Element>
void transpose(const u8* lds, const LdsAccess& access, Row* to) {
  constexpr int kRows = 8 / sizeof(Element);
  constexpr int kPerWord = kRows / 2;
  for (int first = 0; first < kMaxLanes; first += 16) {
    Element matrix[kRows][16];
    for (int i = 0; i < 16; ++i)
      std::memcpy(reinterpret_cast<u8*>(matrix) + 8 * i, lds + access.address[first + i], 8);
    for (int word = 0; word < 2; ++word) {
      for (int column = 0; column < 16; ++column) {
        u32 packed = 0;
#pragma GCC unroll 4
        for (int i = 0; i < kPerWord; ++i)
          packed |= u32{matrix[word * kPerWord + i][column]} << (32 / kPerWord * i);
        to[word].lane[first + column] = packed;
      }
    }
  }
}

void load_transposed(Wave& wave, const LdsOp& op) {
  const LdsAccess& access = locate(wave, op, 0, Transfer::kLoad);
  if (access.lanes != ~u64{0}) fail("a transposing read needs every lane");
  (op.transposed_bits == 16 ? transpose<u16> : transpose<u8>)(wave.group->lds(), access,
                                                              wave.rows(op.result.reg));
}

void load(Wave& wave, const LdsOp& op) {
  // The result may overwrite the address.
  for (int place = 0; place < op.places; ++place) locate(wave, op, place, Transfer::kLoad);
  for (int place = 0; place < op.places; ++place) {
    const LdsAccess& access = wave.lds[place];
    const auto pointer = [lds = wave.group->lds(), &access](int lane) { return lds + access.address[lane]; };
    const int reg = op.result.reg + place * op.format.words();
    if (access.bytes >= 4 && access.lanes == wave.exec()) {
      load_lanes(access.lanes, access.bytes, wave.rows(reg), pointer);
      continue;
    }
    Row data[4];
    std::fill_n(data, op.format.words(), Row{});
    load_lanes(access.lanes, access.bytes, data, pointer);
    deliver(wave, op.format, data, reg);
  }
}

void store(Wave& wave, const LdsOp& op) {
  u8* lds = wave.group->lds();
  for (int place = 0; place < op.places; ++place) {
    const LdsAccess& access = locate(wave, op, place, Transfer::kStore);
    Row spare;
    store_lanes(access.lanes, access.bytes, outgoing(wave, op.format, op.data[place].reg, spare),
                [lds, &access](int lane) { return lds + access.address[lane]; });
  }
}

void update(Wave& wave, const LdsOp& op, const AtomicOp& atomic) {
  const LdsAccess& access = locate(wave, op, 0, Transfer::kAtomic);
  for (int lane : Lanes(access.lanes)) {
    const u64 data = read_lane(wave.rows(op.data[0].reg), lane, atomic.bytes);
    const u64 expected = atomic.compares ? read_lane(wave.rows(op.data[1].reg), lane, atomic.bytes) : 0;
    const u64 old = apply_atomic(atomic, wave.group->lds() + access.address[lane], data, expected);
    if (op.result.is_register()) write_lane(wave.rows(op.result.reg), lane, atomic.bytes, old);
  }
}

void take_operands(Binding& binding, LdsOp& op, bool returns, int inputs) {
  size_t next = 0;
  if (returns) op.result = binding.writes(next++);
  op.address = binding.reads(next++);
  for (int i = 0; i < inputs; ++i) op.data[i] = binding.reads(next++);
  binding.out.unit = Unit::kLds;
  binding.out.queue = kLdsQueue;
}

bool bind_atomic(Binding& binding, std::string name) {
  const size_t marker = name.find("_rtn");
  const AtomicOp* atomic = find_atomic(marker == std::string::npos ? name : name.erase(marker, 4));
  if (atomic == nullptr) return false;
  LdsOp op;
  op.format.bytes = atomic->bytes;
  op.offsets[0] = binding.take_integer("offset");
  take_operands(binding, op, marker != std::string::npos, atomic->compares ? 2 : 1);
  if (name.starts_with("cmpst_")) std::swap(op.data[0], op.data[1]);
  binding.out.transfer = Transfer::kAtomic;
  binding.out.execute = [op, atomic](Wave& wave) { update(wave, op, *atomic); };
  return true;
}

}  // namespace

bool bind_lds(Binding& binding) {
  std::string_view name = binding.mnemonic;
  if (!strip_prefix(name, "ds_")) return false;
  if (bind_atomic(binding, std::string(name))) return true;
  const bool loads = strip_prefix(name, "read") || strip_prefix(name, "load");
  if (!loads && !strip_prefix(name, "write") && !strip_prefix(name, "store")) return false;

  LdsOp op;
  op.places = strip_prefix(name, "2") || strip_prefix(name, "_2addr") ? 2 : 1;
  const u32 stride = strip_prefix(name, "st64") || strip_prefix(name, "_stride64") ? 64 : 1;
  op.transposed_bits = strip_suffix(name, "_tr_b16") ? 16 : strip_suffix(name, "_tr_b8") ? 8 : 0;
  const Format* format = strip_prefix(name, "_") ? find_format(name) : nullptr;
  if (format == nullptr) return false;
  op.format = *format;
  if (op.places == 1) {
    op.offsets[0] = binding.take_integer("offset");
  } else {
    op.offsets[0] = binding.take_integer("offset0") * stride * format->bytes;
    op.offsets[1] = binding.take_integer("offset1") * stride * format->bytes;
  }
  take_operands(binding, op, loads, loads ? 0 : op.places);
  binding.out.transfer = loads ? Transfer::kLoad : Transfer::kStore;
  binding.out.execute = [op, execute = op.transposed_bits != 0 ? load_transposed
                                       : loads                 ? load
                                                               : store](Wave& wave) { execute(wave, op); };
  return true;
}

}  // namespace fattn::sim

// Scalar loads, and global, flat, scratch and buffer instructions.

#include "machine/workgroup.h"
#include "ops/addressing.h"
#include "ops/transfer.h"

namespace fattn::sim {
namespace {

struct MemoryOp {
  Addressing addressing;
  Format format;
  Sharing sharing;
  Operand result, data;
  const AtomicOp* atomic;
};

// Checks the access and turns scratch addresses into host addresses. Returns whether it reaches global
// memory.
bool locate(Wave& wave, const MemoryOp& op, Transfer transfer) {
  GlobalAccess& access = wave.global;
  if (op.addressing.locate(wave, op.format.bytes) == Addressing::Space::kMemory) {
    wave.group->access_global(wave, transfer, op.sharing);
    return true;
  }
  const size_t words = wave.scratch.size() / kMaxLanes;
  for (int lane : Lanes(access.lanes)) {
    if (access.address[lane] + access.bytes > 4 * words) {
      fail("out of bounds: scratch address {:#x}, but a lane has {:#x} bytes", access.address[lane],
           4 * words);
    }
    access.address[lane] += reinterpret_cast<u64>(&wave.scratch[lane * words]);
  }
  return false;
}

// Lanes and dwords that a range check drops read 0.
void fetch(Wave& wave, const MemoryOp& op, Row* data) {
  const bool global = locate(wave, op, Transfer::kLoad);
  const GlobalAccess& access = wave.global;
  const std::span rows(data, op.format.words());
  if (global) wave.journal.sent(access, {});
  if (!global || !wave.journal.replaying()) {
    if ((access.lanes & ~access.clipped) != wave.exec()) std::ranges::fill(rows, Row{});
    const auto pointer = [&](int lane) { return host_pointer(access.address[lane]); };
    load_lanes(access.lanes & ~access.clipped, access.bytes, data, pointer);
    for (int lane : Lanes(access.clipped)) load_lanes(u64{1} << lane, access.bytes_of(lane), data, pointer);
  }
  if (global) wave.journal.received(rows, wave.lanes);
}

void load(Wave& wave, const MemoryOp& op) {
  Row data[4];
  fetch(wave, op, data);
  deliver(wave, op.format, data, op.result.reg);
}

// The lanes' data lands side by side from M0 on; the instruction's offset applies to both addresses.
void load_to_lds(Wave& wave, const MemoryOp& op) {
  Row data[4];
  fetch(wave, op, data);
  LdsAccess& access = wave.lds[wave.lds_accesses++];
  access.lanes = wave.exec();
  access.bytes = 4 * op.format.words();
  access.transfer = Transfer::kStore;
  access.from_memory = true;
  const u32 base = (wave.s[kM0] & 0x3ffff) + op.addressing.offset();
  for (u32 lane = 0; lane < kMaxLanes; ++lane)
    access.address[lane] = base + lane * (access.bytes > 4 ? 16 : 4);
  wave.group->access_lds(wave, access);
  store_lanes(access.lanes, access.bytes, data,
              [lds = wave.group->lds(), &access](int lane) { return lds + access.address[lane]; });
}

void store(Wave& wave, const MemoryOp& op) {
  const bool global = locate(wave, op, Transfer::kStore);
  const GlobalAccess& access = wave.global;
  Row spare;
  const Row* data = outgoing(wave, op.format, op.data.reg, spare);
  if (global) wave.journal.sent(access, std::span(data, op.format.words()));
  if (global && wave.journal.replaying()) return;
  const auto pointer = [&](int lane) { return host_pointer(access.address[lane]); };
  store_lanes(access.lanes & ~access.clipped, access.bytes, data, pointer);
  for (int lane : Lanes(access.clipped)) store_lanes(u64{1} << lane, access.bytes_of(lane), data, pointer);
}

void update(Wave& wave, const MemoryOp& op) {
  if (!locate(wave, op, Transfer::kAtomic)) fail("atomics on scratch are not modelled");
  const GlobalAccess& access = wave.global;
  const size_t words = op.format.words();
  const Row* data = wave.rows(op.data.reg);
  wave.journal.sent(access, std::span(data, words));
  Row old[2] = {};
  for (int lane : Lanes(wave.journal.replaying() ? 0 : access.lanes & ~access.clipped)) {
    const u64 expected = op.atomic->compares ? read_lane(data + words, lane, access.bytes) : 0;
    write_lane(old, lane, access.bytes,
               apply_atomic(*op.atomic, host_pointer(access.address[lane]),
                            read_lane(data, lane, access.bytes), expected));
  }
  if (!op.result.is_register()) return;
  wave.journal.received(std::span(old, words), wave.lanes);
  deliver(wave, op.format, old, op.result.reg);
}

struct CachePolicy {
  bool device_scope;  // for a load or a store
  bool returns;       // for an atomic
};

CachePolicy take_cache_policy(Binding& binding) {
  const bool glc = binding.take_flag("glc");
  const bool sc0 = binding.take_flag("sc0");
  const bool sc1 = binding.take_flag("sc1");
  const std::string scope = binding.take("scope").value_or("");
  const std::string hint = binding.take("th").value_or("");
  for (const char* ignored : {"slc", "dlc", "nt", "scc"}) binding.take(ignored);
  return {glc || sc1 || scope == "SCOPE_DEV" || scope == "SCOPE_SYS", glc || sc0 || hint.ends_with("RETURN")};
}

std::optional<Addressing::Kind> strip_kind(std::string_view& name) {
  if (strip_prefix(name, "global_")) return Addressing::kGlobal;
  if (strip_prefix(name, "flat_")) return Addressing::kFlat;
  if (strip_prefix(name, "scratch_")) return Addressing::kScratch;
  if (strip_prefix(name, "buffer_")) return Addressing::kBuffer;
  return std::nullopt;
}

}  // namespace

bool bind_vector_memory(Binding& binding) {
  std::string_view name = binding.mnemonic;
  const std::optional<Addressing::Kind> kind = strip_kind(name);
  if (!kind) return false;
  const bool loads = strip_prefix(name, "load_");
  const AtomicOp* atomic = strip_prefix(name, "atomic_") ? find_atomic(name) : nullptr;
  const bool to_lds = loads && (strip_prefix(name, "lds_") || binding.take_flag("lds"));
  const Format* format = loads || strip_prefix(name, "store_") ? find_format(name) : nullptr;
  if (format == nullptr && atomic == nullptr) return false;
  const CachePolicy policy = take_cache_policy(binding);

  // Buffers print "data, address, descriptor, offset", where data is the result too. The others print
  // "result, address, data, base", each part only if there is one.
  const bool returns = loads ? !to_lds : atomic != nullptr && policy.returns;
  const bool buffer = kind == Addressing::kBuffer;
  const size_t address = (buffer ? !to_lds : returns) ? 1 : 0;
  const Sharing sharing = atomic != nullptr && atomic->compares      ? Sharing::kCompareSwap
                          : atomic != nullptr || policy.device_scope ? Sharing::kCoherent
                                                                     : Sharing::kPlain;
  const MemoryOp op{.addressing = Addressing(binding, *kind, address, address + (buffer || loads ? 1 : 2)),
                    .format = atomic != nullptr ? Format{atomic->bytes} : *format,
                    .sharing = sharing,
                    .result = returns ? binding.writes(0) : Operand{},
                    .data = loads ? Operand{} : binding.reads(buffer ? 0 : address + 1),
                    .atomic = atomic};
  if (to_lds) binding.reads(Operand::scalar(kM0));

  Instruction& out = binding.out;
  out.unit = Unit::kVectorMemory;
  out.transfer = loads ? Transfer::kLoad : atomic != nullptr ? Transfer::kAtomic : Transfer::kStore;
  out.queue = loads || returns || !binding.target.rdna() ? kLoadQueue : kStoreQueue;
  out.execute = [op, execute = to_lds              ? load_to_lds
                               : loads             ? load
                               : atomic != nullptr ? update
                                                   : store](Wave& wave) { execute(wave, op); };
  return true;
}

bool bind_scalar_load(Binding& binding) {
  std::string_view name = binding.mnemonic;
  const Format* format = strip_prefix(name, "s_load_") ? find_format(name) : nullptr;
  if (format == nullptr) return false;
  const Operand result = binding.writes(0);
  const Operand base = binding.reads(1);
  const Operand variable = binding.reads(2);
  const i64 constant = binding.take_integer("offset");
  const Sharing sharing = take_cache_policy(binding).device_scope ? Sharing::kCoherent : Sharing::kPlain;
  binding.out.unit = Unit::kScalarMemory;
  binding.out.transfer = Transfer::kLoad;
  binding.out.queue = kScalarQueue;
  binding.out.execute = [=, format = *format](Wave& wave) {
    GlobalAccess& access = wave.global;
    access.lanes = 1;
    access.clipped = 0;
    access.bytes = format.bytes;
    // The hardware ignores the address bits below the element's size.
    access.address[0] = (wave.read(base) + wave.read(variable) + constant) & -std::min<u64>(format.bytes, 4);
    wave.group->access_global(wave, Transfer::kLoad, sharing);
    u32* to = &wave.s[result.reg];
    *to = 0;
    std::memcpy(to, host_pointer(access.address[0]), format.bytes);
    if (format.is_signed) *to = format.bytes == 1 ? static_cast<i8>(*to) : static_cast<i16>(*to);
    wave.journal.received(std::span(to, result.count));
  };
  return true;
}

}  // namespace fattn::sim

#include "ops/vector_part.h"

#include "machine/wave.h"

namespace fattn::sim {
namespace {

template <class F>
[[gnu::always_inline]] inline void each_lane(int lanes, F f) {
#pragma GCC ivdep
  for (int i = 0; i < (lanes & ~31); ++i) f(i);
}

const u32* broadcast(u32 value, Row& row) {
#pragma GCC unroll 8
  for (int i = 0; i < kMaxLanes; i += 8)
    _mm256_store_si256(reinterpret_cast<__m256i*>(row.lane + i), _mm256_set1_epi32(static_cast<int>(value)));
  return row.lane;
}

u64 to_mask(const u32* flags, int lanes) {
  u64 mask = 0;
  for (int i = 0; i < lanes; i += 8) {
    const __m256i signs =
        _mm256_slli_epi32(_mm256_load_si256(reinterpret_cast<const __m256i*>(flags + i)), 31);
    mask |= static_cast<u64>(_mm256_movemask_ps(_mm256_castsi256_ps(signs))) << i;
  }
  return mask;
}

const u32* from_mask(u64 mask, Row& row) {
  for (u32 i = 0; i < 32; ++i) {
    row.lane[i] = static_cast<u32>(mask) >> i & 1;
    row.lane[i + 32] = static_cast<u32>(mask >> 32) >> i & 1;
  }
  return row.lane;
}

bool is_plain(const Operand& source, Type type) {
  return source.shift == 0 && source.width == 32 && !source.negate && !source.absolute && type != Type::kF16;
}

// Selects the bits meant, widens an f16, and applies abs and neg. `word` is the only word, or the upper of
// two.
const u32* modify(const u32* word, const Operand& source, Type type, int lanes, u32* out) {
  if (type == Type::kF16) {
    widen_f16(word, out, lanes, source.shift);
    word = out;
  } else if (source.shift != 0 || source.width != 32) {
    const u32 shift = source.shift;
    const u32 kept = low_bits(source.width);
    const u32 sign = source.sign_extend ? 1U << (source.width - 1) : 0;
    each_lane(lanes, [&](int i) { out[i] = ((word[i] >> shift & kept) ^ sign) - sign; });
    word = out;
  }
  if (!source.negate && !source.absolute) return word;
  const bool pair = type == Type::kF16Pair || type == Type::kBf16Pair;
  const u32 sign = pair ? 0x80008000 : type == Type::kInt16 ? 0x8000 : 0x80000000;
  const u32 cleared = source.absolute ? sign : 0;
  const u32 flipped = source.negate ? sign : 0;
  each_lane(lanes, [&](int i) { out[i] = (word[i] & ~cleared) ^ flipped; });
  return out;
}

// Takes the lanes whose source is invalid out of `mask`, unless they read 0.
const u32* shuffle(const u32* word, const Dpp& dpp, const Wave& wave, u64& mask, u32* out) {
  const u64 readable = dpp.reads_inactive ? wave.all : wave.exec();
  mask &= dpp.enabled;
  for (int i = 0; i < wave.lanes; ++i) {
    const bool valid = dpp.from[i] >= 0 && bit(readable, dpp.from[i]);
    out[i] = valid ? word[dpp.from[i]] : 0;
    if (!valid && !dpp.zero_if_invalid) mask &= ~(u64{1} << i);
  }
  return out;
}

struct Computed {
  Row result[2], carry;
  u64 mask;
};

void compute(Wave& wave, const Part& part, Computed& computed) {
  Row buffers[4][2];
  Row shuffled;
  LaneIo io;
  computed.mask = wave.exec();
  for (int i = 0; i < part.arity; ++i) {
    const Operand& source = part.sources[i];
    const Type type = part.op.sources[i];
    const u32*(&words)[2] = io.sources[i];
    if (type == Type::kBit) {
      words[0] = from_mask(wave.read(source), buffers[i][0]);
      continue;
    }
    const int top = is_wide(type) ? 1 : 0;
    for (int w = 0; w <= top; ++w) {
      words[w] = source.kind == Operand::kVector ? wave.vgpr(source.reg + w)
                                                 : broadcast(wave.read(source) >> (32 * w), buffers[i][w]);
    }
    if (i == 0 && part.dpp) words[0] = shuffle(words[0], *part.dpp, wave, computed.mask, shuffled.lane);
    if (!is_plain(source, type))
      words[top] = modify(words[top], source, type, wave.lanes, buffers[i][top].lane);
  }
  u32* result = computed.result[0].lane;
  io.result[0] = result;
  io.result[1] = computed.result[1].lane;
  io.carry = computed.carry.lane;
  part.op.apply(io, wave.lanes);

  if (part.scale != 1)
    each_lane(wave.lanes, [&](int i) { result[i] = bits_of(as_float(result[i]) * part.scale); });
  if (part.clamp) {
    each_lane(wave.lanes, [&](int i) {
      result[i] = as_float(result[i]) > 0 ? bits_of(least(as_float(result[i]), 1.0F)) : 0;
    });
  }
  if (part.op.result == Type::kF16) narrow_f16(result, result, wave.lanes);
}

void commit(Wave& wave, const Part& part, Computed& computed) {
  const Operand& to = part.result;
  u32* result = computed.result[0].lane;
  if (part.whole_wave) return wave.write(to, result[0]);
  if (part.op.result == Type::kBit) {
    const u64 mask = to_mask(result, wave.lanes) & computed.mask;
    wave.write(to, mask);
    return wave.write(part.second, mask);
  }
  u32 replaced = ~0U;
  if (to.width != 32) {
    const u32 shift = to.shift;
    const u32 kept = low_bits(to.width);
    const u32 sign = part.rest == Part::kSignExtend ? 1U << (to.width - 1) : 0;
    each_lane(wave.lanes, [&](int i) { result[i] = (((result[i] & kept) ^ sign) - sign) << shift; });
    if (part.rest == Part::kPreserve) replaced = kept << shift;
  }
  wave.merge(wave.vgpr(to.reg), result, computed.mask, replaced);
  if (is_wide(part.op.result)) wave.merge(wave.vgpr(to.reg + 1), computed.result[1].lane, computed.mask);
  if (part.op.carries) wave.write(part.second, to_mask(computed.carry.lane, wave.lanes) & computed.mask);
}

void execute(Wave& wave, const Part& part) {
  Computed computed;
  compute(wave, part, computed);
  commit(wave, part, computed);
}

// Most instructions take whole 32-bit operands to a whole register, and can work in place when all lanes are
// on.
bool is_simple(const Part& part) {
  for (int i = 0; i < part.arity; ++i) {
    const Type type = part.op.sources[i];
    if (!is_plain(part.sources[i], type) || is_wide(type) || type == Type::kBit) return false;
  }
  return part.result.kind == Operand::kVector && part.result.width == 32 && !is_wide(part.op.result) &&
         part.op.result != Type::kF16 && !part.op.carries && !part.clamp && part.scale == 1 && !part.dpp;
}

// Such an instruction in a few bytes: a kernel's hot loop has to share the CPU's cache with the registers.
class InPlace {
 public:
  explicit InPlace(const Part& part) : apply_(part.op.apply), arity_(part.arity), result_(part.result.reg) {
    for (int i = 0; i < arity_; ++i) {
      registers_[i] = part.sources[i].is_register() ? part.sources[i].reg : kConstant;
      constants_[i] = part.sources[i].bits;
    }
  }

  void operator()(Wave& wave) const {
    Row buffers[4];
    LaneIo io;
    for (int i = 0; i < arity_; ++i) {
      const int reg = registers_[i];
      io.sources[i][0] = reg >= kFirstVgpr
                             ? wave.vgpr(reg)
                             : broadcast(reg == kConstant ? constants_[i] : wave.s[reg], buffers[i]);
    }
    io.result[0] = wave.vgpr(result_);
    apply_(io, wave.lanes);
  }

 private:
  static constexpr int kConstant = -1;

  void (*apply_)(const LaneIo&, int);
  u16 arity_, result_;
  std::array<i16, 4> registers_{};
  std::array<u32, 4> constants_{};
};

bool feeds(const Part& first, const Part& second) {
  for (const Operand& source : second.sources) {
    if (source.kind == Operand::kVector && source.reg == first.result.reg) return true;
  }
  return false;
}

}  // namespace

std::function<void(Wave&)> executor(const Part& part) {
  if (!is_simple(part)) return [part](Wave& wave) { execute(wave, part); };
  return [quick = InPlace(part), general = std::make_shared<Part>(part)](Wave& wave) {
    wave.exec() == wave.all ? quick(wave) : execute(wave, *general);
  };
}

std::function<void(Wave&)> executor(const Part& first, const Part& second) {
  const auto general = [parts =
                            std::make_shared<std::array<Part, 2>>(std::array{first, second})](Wave& wave) {
    Computed computed[2];
    for (int i = 0; i < 2; ++i) compute(wave, (*parts)[i], computed[i]);
    for (int i = 0; i < 2; ++i) commit(wave, (*parts)[i], computed[i]);
  };
  if (!is_simple(first) || !is_simple(second) || feeds(first, second)) return general;
  return [quick = std::array{InPlace(first), InPlace(second)}, general](Wave& wave) {
    if (wave.exec() != wave.all) return general(wave);
    for (const InPlace& half : quick) half(wave);
  };
}

}  // namespace fattn::sim

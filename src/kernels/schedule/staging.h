#pragma once

#include "kernels/arch/matrix.h"
#include "kernels/arch/widen.h"

namespace fattn {

// Rows at a fixed distance. Rows past `count` repeat an earlier one, so no load needs a predicate and nothing
// past a sequence's end is read; their weights are 0.
struct StridedRows {
  const char* first;
  i64 stride;
  int count;

  // Finds rows `own + Steps::of(i)`, where only `own` differs between threads and the first step is 0.
  template <class Steps, int N>
  FATTN_INLINE void locate(const char* (&addresses)[N], int own, i64 offset) const {
    if (__builtin_expect(count >= Steps::kReach, 1)) {
      addresses[0] = first + (offset + own * stride);
      FATTN_UNROLL
      for (int i = 1; i < N; ++i)
        addresses[i] = addresses[i - 1] + (Steps::of(i) - Steps::of(i - 1)) * stride;
    } else {
      int row = lesser(own, count - 1);
      pin(row);  // keeps this rare branch from being merged with the other
      addresses[0] = first + offset + row * stride;
      FATTN_UNROLL
      for (int i = 1; i < N; ++i) {
        addresses[i] =
            addresses[i - 1] + (Steps::of(i) < count - row ? (Steps::of(i) - Steps::of(i - 1)) * stride : 0);
      }
    }
  }
};

// Rows whose addresses are in shared memory.
template <int Rows>
struct ListedRows {
  const char* const* list;

  template <class Steps, int N>
  FATTN_INLINE void locate(const char* (&addresses)[N], int own, i64 offset) const {
    FATTN_UNROLL
    for (int i = 0; i < N; ++i)
      addresses[i] =
          list[Steps::kReach > Rows ? lesser(own + Steps::of(i), Rows - 1) : own + Steps::of(i)] + offset;
  }
};

// A walk deals a block's chunks out to threads, kGroup rows of one chunk at a time. One pass of all threads
// covers kPassRows by kPassChunks. Here neighbouring threads take neighbouring chunks.
template <int Rows, int Chunks, int Threads>
struct RowWalk {
  static constexpr int kGroup = 1, kPassChunks = Chunks, kPassRows = lesser(Threads / Chunks, Rows);

  FATTN_INLINE static int row(u32 thread) { return thread / Chunks % kPassRows; }
  FATTN_INLINE static int chunk(u32 thread) { return thread % Chunks; }
};

// Here only two do, and the next ones go down as many as 16 pairs of rows: 32 threads then fill all banks of
// LDS, whether the store transposes or not.
template <int Rows, int Chunks, int Threads>
struct PairWalk {
  static constexpr int kGroup = 2, kPairs = lesser(Rows / 2, 16);
  static constexpr int kPassRows = lesser(Rows, Threads);
  static constexpr int kPassChunks = lesser(2 * Threads / kPassRows, round_up(Chunks, 2));

  FATTN_INLINE static int row(u32 thread) {
    return 2 * (thread / 2 % kPairs + thread / (kPairs * kPassChunks) % (kPassRows / 2 / kPairs) * kPairs);
  }
  FATTN_INLINE static int chunk(u32 thread) {
    return thread % 2 + thread / (2 * kPairs) % (kPassChunks / 2) * 2;
  }
};

// Moves one block of rows from global to shared memory: `request` starts the loads, and `deposit` finishes
// what went through registers. Chunks past the last channel repeat it: they meet zeros in the other operand,
// or give columns that are never stored.
template <class Config, class Stored, class Block, int Threads = Config::kThreads>
class BlockLoad {
 public:
  using Element = typename Config::Element;
  static constexpr bool kAsync = kHasAsyncCopy && Config::kAligned && kSame<Stored, Element>;

  // Makes the compiler work out the thread's offsets afresh, instead of keeping them in registers between
  // blocks.
  FATTN_INLINE void forget_offsets() {
    pin(thread_);
    __builtin_assume(thread_ < Threads);
  }

  template <class Rows>
  FATTN_INLINE void request(Block& block, const Rows& rows, i64 channel_stride, int channels) {
    const auto first_channel = [&](int across) FATTN_LAMBDA {
      return lesser(own_channel(across), (channels - 1) & -kChunk);
    };
    const i64 stride = Config::kAligned ? i64{sizeof(Stored)} : channel_stride;
    // All addresses come first: ptxas pads an asynchronous copy that follows a read of shared memory.
    const char* addresses[kDown * kGroup];
    rows.template locate<Steps>(addresses, own_row(0), first_channel(0) * stride);
    FATTN_UNROLL
    for (int load = 0; load < kDown * kAcross * kGroup; ++load) {
      const int down = load / (kAcross * kGroup), across = load / kGroup % kAcross, i = load % kGroup;
      const char* from =
          addresses[down * kGroup + i] + static_cast<u32>(first_channel(across) - first_channel(0)) * stride;
      if constexpr (kAsync) {
        if (takes_part(down, across)) block.copy_async(own_row(down), own_channel(across), from);
      } else {
        held_[down][across][i] =
            load_channels<Stored, Config::kAligned>(from, channel_stride, channels - first_channel(across));
      }
    }
  }

  template <class To>
  FATTN_INLINE void deposit(To& block) const {
    if constexpr (!kAsync) {
      FATTN_UNROLL
      for (int pass = 0; pass < kDown * kAcross; ++pass) {
        const int down = pass / kAcross, across = pass % kAcross;
        Chunk<Element> chunks[kGroup];
        FATTN_UNROLL
        for (int i = 0; i < kGroup; ++i) chunks[i] = widen<Element>(held_[down][across][i]);
        if (takes_part(down, across)) block.store(own_row(down), own_channel(across), chunks);
      }
    }
  }

 private:
  static constexpr int kRows = Block::kRows, kChunks = Block::kWidth / kChunk;
  using Walk =
      Either<Block::kWantsPairs, PairWalk<kRows, kChunks, Threads>, RowWalk<kRows, kChunks, Threads>>;
  static constexpr int kGroup = Walk::kGroup, kPassRows = Walk::kPassRows, kPassChunks = Walk::kPassChunks;
  static constexpr int kDown = divide_up(kRows, kPassRows),
                       kAcross = divide_up(kChunks, kPassChunks);  // passes
  static constexpr int kWalkers = kPassRows / kGroup * kPassChunks;

  struct Steps {
    static constexpr int kReach = kDown * kPassRows;  // no thread names a row past these
    FATTN_INLINE static constexpr int of(int load) { return load / kGroup * kPassRows + load % kGroup; }
  };

  FATTN_INLINE int own_row(int down) const { return Walk::row(thread_) + down * kPassRows; }
  FATTN_INLINE int own_channel(int across) const {
    return (Walk::chunk(thread_) + across * kPassChunks) * kChunk;
  }
  FATTN_INLINE bool takes_part(int down, int across) const {
    return (kWalkers == Threads || thread_ < kWalkers) &&
           ((down + 1) * kPassRows <= kRows || own_row(down) < kRows) &&
           ((across + 1) * kPassChunks <= kChunks || own_channel(across) < Block::kWidth);
  }

  u32 thread_ = Threads == Config::kThreads ? thread_index() : static_cast<u32>(thread_index()) % Threads;
  Chunk<Stored> held_[kDown][kAcross][kGroup];
};

}  // namespace fattn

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

// Moves one block of rows from global to shared memory: `request` starts the loads, and `deposit` finishes
// what went through registers. A thread keeps one chunk of channels and steps down the rows. Chunks past the
// last channel repeat it: they meet zeros in the other operand, or give columns that are never stored.
template <class Config, class Stored, class Block, bool Once = false, int Threads = Config::kThreads>
class BlockLoad {
 public:
  using Element = typename Config::Element;
  static constexpr bool kAsync = kHasAsyncCopy && Config::kAligned && kSame<Stored, Element>;

  // Makes the compiler work out the thread's offsets afresh, instead of keeping them in registers between
  // blocks.
  FATTN_INLINE void forget_offsets() {
    pin(thread_);
    __builtin_assume(thread_ < kThreads);
  }

  template <class Rows>
  FATTN_INLINE void request(Block& block, const Rows& rows, i64 channel_stride, int channels) {
    const int first = lesser(own_channel(), (channels - 1) & -kChunk);
    const i64 offset = first * (Config::kAligned ? i64{sizeof(Stored)} : channel_stride);
    // All addresses come first: ptxas pads an asynchronous copy that follows a read of shared memory.
    const char* addresses[kPasses * kGroup];
    rows.template locate<Steps>(addresses, own_row(), offset);
    FATTN_UNROLL
    for (int load = 0; load < kPasses * kGroup; ++load) {
      if constexpr (kAsync) {
        if (takes_part(load))
          block.template copy_async<Once>(own_row() + Steps::of(load), own_channel(), addresses[load]);
      } else {
        held_[load / kGroup][load % kGroup] =
            load_channels<Stored, Config::kAligned>(addresses[load], channel_stride, channels - first);
      }
    }
  }

  template <class To>
  FATTN_INLINE void deposit(To& block) const {
    if constexpr (!kAsync) {
      FATTN_UNROLL
      for (int pass = 0; pass < kPasses; ++pass) {
        Chunk<Element> chunks[kGroup];
        FATTN_UNROLL
        for (int i = 0; i < kGroup; ++i) chunks[i] = widen<Element>(held_[pass][i]);
        if (takes_part(pass)) block.store(own_row() + pass * kPassRows, own_channel(), chunks);
      }
    }
  }

 private:
  static constexpr int kThreads = Threads;
  static constexpr int kChunks = Block::kWidth / kChunk;
  static constexpr int kGroup = !Block::kTransposes ? 1 : Block::kRows * kChunks >= 4 * kThreads ? 4 : 2;
  static constexpr int kPassGroups = lesser(kThreads / kChunks, Block::kRows / kGroup);
  static constexpr int kPassRows = kPassGroups * kGroup;
  static constexpr int kPasses = divide_up(Block::kRows, kPassRows);

  // Neighbouring threads take neighbouring chunks. Where the store transposes, only two do, and the next ones
  // go down the rows, which are then neighbours in LDS.
  static constexpr u32 kAcross = Block::kTransposes ? 2 : kChunks;

  struct Steps {
    static constexpr int kReach = kPasses * kPassRows;  // no thread names a row past these
    FATTN_INLINE static constexpr int of(int load) { return load / kGroup * kPassRows + load % kGroup; }
  };

  FATTN_INLINE int own_row() const { return thread_ / kAcross % kPassGroups * kGroup; }
  FATTN_INLINE int own_channel() const {
    return (thread_ % kAcross + (Block::kTransposes ? thread_ / (kAcross * kPassGroups) * kAcross : 0)) *
           kChunk;
  }
  FATTN_INLINE bool takes_part(int pass) const {
    return (kPassGroups * kChunks == kThreads || thread_ < kPassGroups * kChunks) &&
           ((pass + 1) * kPassRows <= Block::kRows || pass * kPassRows + own_row() < Block::kRows);
  }

  u32 thread_ = Threads == Config::kThreads ? thread_index() : static_cast<u32>(thread_index()) % Threads;
  Chunk<Stored> held_[kPasses][kGroup];
};

}  // namespace fattn

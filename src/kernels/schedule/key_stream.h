#pragma once

#include "kernels/attention/work.h"
#include "kernels/schedule/staging.h"

namespace fattn {

// The keys and values of one Work, as a stream for run_pipeline. In a paged cache, each key's addresses are
// worked out by one thread and passed on in shared memory, and its page id is read a block earlier still.
template <class Config>
class KeyStream {
 public:
  static constexpr int kKeys = Config::kKeys;
  using Element = typename Config::Element;
  using KeyBlock = ColumnBlock<Element, kKeys, Config::kHeadDim>;
  using ValueBlock = DepthBlock<Element, kKeys, round_up(Config::kValueDim, kTileColumns)>;

  static constexpr u32 kLists = !Config::kPaged ? 1 : Config::kAlternates ? 4 : 2;

  struct Shared {
    KeyBlock keys[Config::kStages];
    ValueBlock values[Config::kStages];
    const char* addresses[kLists][2][Config::kPaged ? kKeys : 1];  // (block, K or V, key)
  };

  struct Loads {
    BlockLoad<Config, typename Config::Cached, KeyBlock> keys;
    BlockLoad<Config, typename Config::Cached, ValueBlock> values;
  };

  static constexpr bool kAsync = decltype(Loads::keys)::kAsync;
  static constexpr bool kAnnounces = Config::kPaged;

  FATTN_INLINE KeyStream(const AttentionParams& p, const Work& work, Range value_channels, Shared& shared)
      : p_(p), work_(work), value_channels_(value_channels), shared_(shared) {
    if constexpr (Config::kPaged) page_ = read_page_id(p.cache, work.sequence, own_key(0));
  }

  FATTN_INLINE void announce(int block) {
    if constexpr (Config::kPaged) {
      static_assert(kKeys <= Config::kThreads);
      const KeyPlace place = place_in_page(p_.cache, work_.sequence, own_key(block), page_);
      if (thread_index() < kKeys) {
        shared_.addresses[block % kLists][0][thread_index()] = key_row(place);
        shared_.addresses[block % kLists][1][thread_index()] = value_row(place);
      }
      page_ = read_page_id(p_.cache, work_.sequence, own_key(block + 1));
    }
  }

  FATTN_INLINE void request(Loads& loads, int block, int stage) const {
    request_apart(loads, block, block, stage);
  }

  FATTN_INLINE void request_apart(Loads& loads, int key_block, int value_block, int stage) const {
    if constexpr (kShortOfRegisters) {
      loads.keys.forget_offsets();
      loads.values.forget_offsets();
    }
    loads.keys.request(shared_.keys[stage], rows_of<false>(key_block), p_.k.strides[kChannelAxis],
                       p_.head_dim);
    loads.values.request(shared_.values[stage], rows_of<true>(value_block), p_.v.strides[kChannelAxis],
                         value_channels_.size());
  }

  FATTN_INLINE void deposit(const Loads& loads, int stage) const {
    loads.keys.deposit(shared_.keys[stage]);
    loads.values.deposit(shared_.values[stage]);
  }

 private:
  static constexpr bool kShortOfRegisters =
      !kHasAsyncCopy &&
      (!Config::kAligned || (Config::kSplits && (Config::kHeadDim > 128 || !Config::kPaged)));

  template <bool Values>
  FATTN_INLINE auto rows_of(int block) const {
    if constexpr (Config::kPaged) {
      return ListedRows<kKeys>{shared_.addresses[block % kLists][Values]};
    } else {
      const int first = work_.keys.begin + block * kKeys;
      const KeyPlace place{work_.sequence.key_batch, work_.sequence.key_start + first};
      return StridedRows{Values ? value_row(place) : key_row(place), (Values ? p_.v : p_.k).strides[kRowAxis],
                         work_.keys.end - first};
    }
  }

  FATTN_INLINE int own_key(int block) const {
    return lesser<int>(work_.keys.begin + block * kKeys + static_cast<u32>(thread_index()) % kKeys,
                       work_.keys.end - 1);
  }
  FATTN_INLINE const char* key_row(KeyPlace place) const {
    return p_.k.address(place.batch, place.row, work_.kv_head);
  }
  FATTN_INLINE const char* value_row(KeyPlace place) const {
    return p_.v.address(place.batch, place.row, work_.kv_head, value_channels_.begin);
  }

  const AttentionParams& p_;
  const Work& work_;
  Range value_channels_;
  Shared& shared_;
  int page_ = 0;
};

}  // namespace fattn

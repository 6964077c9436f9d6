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

  struct Shared {
    KeyBlock keys[Config::kStages];
    ValueBlock values[Config::kStages];
    const char* addresses[Config::kPaged ? 2 : 1][2][Config::kPaged ? kKeys : 1];  // (block % 2, K or V, key)
  };

  struct Loads {
    BlockLoad<Config, typename Config::Cached, KeyBlock, Config::kSplits> keys;
    BlockLoad<Config, typename Config::Cached, ValueBlock, Config::kSplits> values;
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
        shared_.addresses[block & 1][0][thread_index()] = key_row(place);
        shared_.addresses[block & 1][1][thread_index()] = value_row(place);
      }
      page_ = read_page_id(p_.cache, work_.sequence, own_key(block + 1));
    }
  }

  FATTN_INLINE void request(Loads& loads, int block, int stage) const {
    const auto start = [&](const auto& keys, const auto& values) FATTN_LAMBDA {
      loads.keys.request(shared_.keys[stage], keys, p_.k.strides[kChannelAxis], p_.head_dim);
      loads.values.request(shared_.values[stage], values, p_.v.strides[kChannelAxis], value_channels_.size());
    };
    if constexpr (Config::kPaged) {
      start(ListedRows<kKeys>{shared_.addresses[block & 1][0]},
            ListedRows<kKeys>{shared_.addresses[block & 1][1]});
    } else {
      const int first = work_.keys.begin + block * kKeys, count = work_.keys.end - first;
      const KeyPlace place{work_.sequence.key_batch, work_.sequence.key_start + first};
      start(StridedRows{key_row(place), p_.k.strides[kRowAxis], count},
            StridedRows{value_row(place), p_.v.strides[kRowAxis], count});
    }
  }

  FATTN_INLINE void deposit(const Loads& loads, int stage) const {
    loads.keys.deposit(shared_.keys[stage]);
    loads.values.deposit(shared_.values[stage]);
  }

 private:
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

#include "check/journal.h"

#include <algorithm>

#include "machine/wave.h"

namespace fattn::sim {

void Journal::start(Mode mode) {
  mode_ = mode;
  position_ = 0;
  if (mode != kReplaying) words_.clear();
}

void Journal::sent(const GlobalAccess& access, std::span<const Row> data) {
  if (mode_ == kOff) return;
  constexpr u64 kMultiplier = 0x9e3779b97f4a7c15;
  u64 hash = access.lanes;
  for (int lane : Lanes(access.lanes)) {
    hash = hash * 31 + access.address[lane];
    const u32 bytes = access.bytes_of(lane);
    for (u32 word = 0; word < data.size() && 4 * word < bytes; ++word) {
      hash = (hash ^ (hash >> 29) ^ (data[word].lane[lane] & low_bits(8 * bytes))) * kMultiplier;
    }
  }
  const auto digest = static_cast<u32>(hash * kMultiplier >> 32);
  if (mode_ == kRecording) {
    words_.push_back(digest);
  } else if (position_ == words_.size() || words_[position_++] != digest) {
    fail("unwritten LDS reaches an output: the access at {:#x} changes with what the LDS held at the start",
         access.lanes != 0 ? access.address[*Lanes(access.lanes)] : 0);
  }
}

void Journal::received(std::span<u32> words) {
  if (mode_ == kRecording) words_.insert(words_.end(), words.begin(), words.end());
  if (mode_ != kReplaying) return;
  if (position_ + words.size() > words_.size())
    fail("unwritten LDS reaches an output: it decides which loads happen");
  std::copy_n(&words_[position_], words.size(), words.begin());
  position_ += words.size();
}

void Journal::received(std::span<Row> data, int lanes) {
  for (Row& row : data) received(std::span(row.lane, lanes));
}

void Journal::finish() const {
  if (replaying() && position_ != words_.size())
    fail("unwritten LDS reaches an output: it decides which accesses happen");
}

}  // namespace fattn::sim

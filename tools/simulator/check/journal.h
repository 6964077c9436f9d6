#pragma once

#include <span>
#include <vector>

#include "machine/access.h"

namespace fattn::sim {

struct Row;

// A wave's traffic with global memory. With it a workgroup can run a second time without touching memory, on
// other initial LDS contents, to learn whether those reach anything that it stores.
class Journal {
 public:
  enum Mode : u8 { kOff, kRecording, kReplaying };

  void start(Mode mode);
  bool replaying() const { return mode_ == kReplaying; }
  // Records the addresses and the outgoing data of an access, or faults if they are not the recorded ones.
  void sent(const GlobalAccess& access, std::span<const Row> data);
  // Records incoming data, or supplies it.
  void received(std::span<u32> words);
  void received(std::span<Row> data, int lanes);
  void finish() const;

 private:
  Mode mode_ = kOff;
  std::vector<u32> words_;
  size_t position_ = 0;
};

}  // namespace fattn::sim

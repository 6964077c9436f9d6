#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "hip/api.h"
#include "machine/launch.h"
#include "timing/clock.h"

namespace fattn::sim::hip {

// Something that a stream does. It returns the seconds that this takes on the stream's clock.
using Work = std::function<double()>;

struct Capture {
  Stream* origin;
  CaptureMode mode;
  std::thread::id thread;
  bool invalidated = false;
  std::vector<Work> work;  // in the order of capture, which respects every dependency
};

// Work runs as late as the rules allow, when something waits for it, so that a missing synchronisation shows.
struct Stream {
  int device = 0;
  bool blocking = true;  // ordered with the device's null stream
  std::deque<Work> queue;
  u64 started = 0;
  double clock = 0;
  std::shared_ptr<Capture> capture;
  u64 captured = 0, joined = 0;  // how much of its share of the capture another stream has waited for

  u64 submitted() const { return started + queue.size(); }
  void run_until(u64 position);
};

struct Allocation {
  int device;  // negative: pinned host memory
  std::shared_ptr<Mapping> mapping;
};

// The objects behind one kind of handle. A stale or foreign handle is refused, not dereferenced.
template <class T, Error kStale>
class Handles {
 public:
  T* add(std::shared_ptr<T> object) { return objects_.emplace(object.get(), object).first->first; }
  const std::shared_ptr<T>& operator[](T* handle) const;
  void remove(T* handle) { objects_.erase((*this)[handle].get()); }
  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  std::map<T*, std::shared_ptr<T>> objects_;
};

struct Refusal {
  Error error;
};

inline void require(bool condition, Error error = kInvalidValue) {
  if (!condition) throw Refusal{error};
}

template <class T, Error kStale>
const std::shared_ptr<T>& Handles<T, kStale>::operator[](T* handle) const {
  const auto found = objects_.find(handle);
  require(found != objects_.end(), kStale);
  return found->second;
}

struct Device {
  std::string arch;  // with its feature suffixes
  const Target* target;
  int compute_units;
  u64 memory_bytes, allocated = 0;
  std::shared_ptr<Stream> null_stream;

  timing::Card card() const { return timing::card_for(*target, compute_units); }
};

struct Runtime {
  Runtime();  // from the FATTN_SIM_* variables

  Options options;
  timing::Clock clock;
  int hip_major;
  std::vector<Device> devices;
  std::map<u64, Allocation> allocations;
  Handles<Stream, kContextIsDestroyed> streams;

  const std::shared_ptr<Stream>& stream(Stream* handle);
  // Queues the work, or adds it to the stream's capture.
  void submit(Stream* handle, Work work);
  void synchronize(Stream* handle);
  void synchronize_device(int device);
  // For calls that a capture cannot hold: refuses, and invalidates the captures that forbid them.
  void forbid_during_capture();
};

Runtime& runtime();
int& current_device();

// Runs the body of an exported function under the one lock, and turns what it throws into the result. A
// kernel's fault ends the process, as it does on a card.
Error call(const std::function<void(Runtime&)>& body);

}  // namespace fattn::sim::hip

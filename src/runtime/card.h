#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/driver.h"
#include "runtime/gpu.h"

namespace fattn {

// One GPU: what plans need of it, and the memory, streams and events of the helper functions.
class Card : public Gpu {
 public:
  struct Facts {
    Target target;
    std::string product;
    uint64_t memory_bytes;
  };

  Card(const Driver& driver, Facts facts) : driver_(driver), facts_(std::move(facts)) {}

  const Facts& facts() const { return facts_; }
  const Target& target() const final { return facts_.target; }
  Function load(const std::shared_ptr<const std::string>& code, const std::string& entry, int threads,
                int dynamic_shared_bytes) final;
  void launch(const Function& function, Grid grid, const void* params, void* stream) final;
  void fill_zero(void* pointer, size_t size, void* stream) final;

  void* allocate(size_t size);
  void free(void* pointer);
  void copy(void* to, const void* from, size_t size, void* stream);  // in any direction; waits for it

  void* create_stream();
  void destroy_stream(void* stream);
  void synchronize(void* stream);

  void* create_event();
  void destroy_event(void* event);
  void record(void* event, void* stream);
  double seconds_between(void* start, void* stop);  // waits for `stop`

 protected:
  // Makes this card the thread's current device while it lives.
  class Current {
   public:
    explicit Current(Card& card) : card_(card), previous_(card.enter()) {}
    Current(const Current&) = delete;
    ~Current() {
      if (previous_ != kUnchanged) card_.leave(previous_);
    }

   private:
    Card& card_;
    int previous_;
  };

  static constexpr int kUnchanged = -1;

 private:
  virtual int enter() = 0;  // returns kUnchanged, or what `leave` needs
  virtual void leave(int previous) noexcept = 0;
  virtual int copy_async(void* to, const void* from, size_t size, void* stream) = 0;
  virtual void allow_shared_bytes(void* /*function*/, int /*bytes*/) {}

  template <class... Params, class... Args>
  void call(const char* action, int (*function)(Params...), Args... args) {
    const Current current(*this);
    driver_.check(function(args...), action);
  }

  struct Module {
    void* handle = nullptr;
    Function function;
  };

  const Driver& driver_;
  Facts facts_;
  std::mutex modules_mutex_;
  // The key keeps the image alive, since HIP does not copy it.
  std::map<std::shared_ptr<const std::string>, Module> modules_;
};

const Driver& driver_of(Platform platform);

// The same object for the life of the process.
Card& open_card(Platform platform, int index);

const char* platform_name(Platform platform);

}  // namespace fattn

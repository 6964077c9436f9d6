#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "runtime/library.h"

namespace fattn {

class Card;

// The same in both APIs.
inline constexpr int kErrorOutOfMemory = 2;
inline constexpr int kErrorNoDevice = 100;
inline constexpr unsigned kStreamNonBlocking = 1;  // does not wait for the default stream

// A vendor's runtime library. HIP's module API mirrors CUDA's driver API, so most functions differ only in
// name. Each returns 0 or an error code.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual const std::string& path() const = 0;
  virtual int version() const = 0;  // as the vendor encodes it
  virtual int device_count() const = 0;
  virtual std::unique_ptr<Card> open(int index) const = 0;

  // Throws unless `code` is 0.
  void check(int code, const char* action) const {
    if (code != 0) raise(code, action);
  }

  int (*allocate)(void** pointer, size_t size);
  int (*free)(void* pointer);
  int (*fill_bytes)(void* pointer, unsigned char value, size_t size, void* stream);
  int (*stream_create)(void** stream, unsigned flags);
  int (*stream_destroy)(void* stream);
  int (*stream_synchronize)(void* stream);
  int (*event_create)(void** event, unsigned flags);
  int (*event_destroy)(void* event);
  int (*event_record)(void* event, void* stream);
  int (*event_synchronize)(void* event);
  int (*event_elapsed)(float* milliseconds, void* start, void* stop);
  int (*module_load)(void** module, const void* image);
  int (*module_function)(void** function, void* module, const char* name);
  int (*launch)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** params,
                void** extra);

 private:
  [[noreturn]] void raise(int code, const char* action) const;
  virtual std::string take_error(int code) const = 0;
};

// Each loads its library on first use, and throws FATTN_NO_DEVICE if that is missing.
const Driver& hip_driver();
const Driver& cuda_driver();

}  // namespace fattn

#include <new>

#include "api/handles.h"

namespace fattn {
namespace {

thread_local std::string message;
thread_local const char* last_error = "";

fattn_status report(fattn_status status, const char* text) noexcept {
  try {
    last_error = message.assign(text).c_str();
  } catch (const std::bad_alloc&) {
    last_error = "out of host memory";
  }
  return status;
}

}  // namespace

fattn_status report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return report(FATTN_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return report(FATTN_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(FATTN_INTERNAL_ERROR, "a library that libfattn calls threw an unknown exception");
  }
}

}  // namespace fattn

int32_t fattn_abi_version(void) { return FATTN_ABI_VERSION; }
const char* fattn_version(void) { return FATTN_VERSION; }
const char* fattn_last_error(void) { return fattn::last_error; }

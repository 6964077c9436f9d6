#include "jit/cache_entry.h"

#include <cstdlib>

#include "jit/resources.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fattn;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::string name = entry_name("fuzz", {});
  if (const auto payload = decode_entry(name, bytes); payload && encode_entry(name, *payload) != bytes)
    abort();
  if (decode_entry(name, encode_entry(name, bytes)) != bytes) abort();
  if ((is_entry_name(bytes) || is_temporary_name(bytes)) && bytes.find('/') != bytes.npos) abort();
  read_resources(Platform::hip, bytes);
  read_resources(Platform::cuda, bytes);
  return 0;
}

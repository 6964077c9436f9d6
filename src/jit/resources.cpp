#include "jit/resources.h"

#include <cstdint>
#include <cstring>
#include <string>

namespace fattn {
namespace {

// AMD's metadata is a MessagePack map. An unsigned value is its own byte, or a tag and big-endian bytes.
int metadata_value(std::string_view code, std::string_view key) {
  const std::string tagged = static_cast<char>(0xa0 | key.size()) + std::string(key);
  const size_t found = code.find(tagged);
  if (found == code.npos) return 0;
  const std::string_view encoded = code.substr(found + tagged.size(), 5);
  const uint8_t tag = encoded.empty() ? 0 : encoded[0];
  if (tag < 0xcc || tag > 0xce) return tag;
  uint32_t value = 0;
  for (const uint8_t byte : encoded.substr(1, size_t{1} << (tag - 0xcc))) value = value << 8 | byte;
  return static_cast<int>(value);
}

// A cubin's .nv.info section opens with 12-byte records: format 4, attribute, length 8, symbol, value. The
// register count comes first, then the frame size.
Resources cubin_resources(std::string_view code) {
  struct Record {
    uint32_t head, symbol, value;
  } records[2];
  constexpr uint32_t kFrameSize = 0x00081104;
  constexpr std::string_view kRegisterCount("\x04\x2f\x08\x00", 4);
  for (size_t at = code.find(kRegisterCount); at != code.npos && at + sizeof records <= code.size();
       at = code.find(kRegisterCount, at + 1)) {
    std::memcpy(records, code.data() + at, sizeof records);
    if (records[1].head == kFrameSize) {
      return {static_cast<int>(records[0].value), static_cast<int>(records[1].value)};
    }
  }
  return {};
}

}  // namespace

Resources read_resources(Platform platform, std::string_view code) {
  if (platform == Platform::cuda) return cubin_resources(code);
  return {metadata_value(code, ".vgpr_count"), metadata_value(code, ".private_segment_fixed_size")};
}

}  // namespace fattn

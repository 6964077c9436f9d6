#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "jit/digest.h"

// One file of the disk cache, named <label>-<key>.fattn:
//
//   8 bytes   "FATTN", 0, format version, 0
//   16 bytes  digest of the file's name, then the payload
//   the rest  payload

namespace fattn {

// `label` is for people: lower-case letters, digits, '_' and '-'.
std::string entry_name(std::string_view label, Digest key);
bool is_entry_name(std::string_view name);

// A fresh name to write an entry under, before it is renamed.
std::string temporary_name(std::string_view entry_name);
bool is_temporary_name(std::string_view name);

std::string encode_entry(std::string_view name, std::string_view payload);

// Nothing if the bytes are damaged, or were written for another name.
std::optional<std::string> decode_entry(std::string_view name, std::string_view bytes);

}  // namespace fattn

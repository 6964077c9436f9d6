#pragma once

#include <string>

#include "plan/descriptor.h"

namespace fattn {

// One plan of a manifest, as a line of JSON with the defaults left out. `fattn warmup` reads it.
std::string manifest_line(const Descriptor& descriptor);

// A role or a type as a manifest spells it: "FATTN_PAGE_TABLE" is "page_table".
std::string manifest_word(const char* enumerator);

// Appends the line to the file that FATTN_RECORD_MANIFEST names, if any, unless this process has done so
// already.
void record_in_manifest(const Descriptor& descriptor);

}  // namespace fattn

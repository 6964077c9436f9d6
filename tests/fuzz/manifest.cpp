#include "cli/manifest.h"

#include <cstdlib>

#include "api/manifest_writer.h"
#include "base/error.h"
#include "cli/model_config.h"

namespace {

// Any other exception is a defect, and so is a message that does not name the file.
template <class Read>
auto read_or_refuse(const Read& read, const std::string& text) -> decltype(read(text, "")) {
  try {
    return read(text, "file");
  } catch (const fattn::Error& error) {
    if (!std::string_view(error.what()).starts_with("file: ")) abort();
    return {};
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fattn;
  const std::string text(reinterpret_cast<const char*>(data), size);
  read_or_refuse(cli::parse_model_config, text);
  for (const cli::WantedPlan& plan : read_or_refuse(cli::parse_manifest, text)) {
    const std::string line = manifest_line(plan.descriptor);
    manifest_line(cli::parse_manifest(line, "written").front().descriptor);
  }
  return 0;
}

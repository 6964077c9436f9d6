#include "launcher/foreign.h"

#include <filesystem>
#include <fstream>

namespace fattn::sim {

std::vector<u8> read_file(const std::string& path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error) fail("cannot read {}: {}", path, error.message());
  std::vector<u8> bytes(size);
  if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
    fail("cannot read {}", path);
  }
  return bytes;
}

std::unique_ptr<CodeObject> load_code_object(const std::string& path) {
  const std::vector<u8> file = read_file(path);
  try {
    return std::make_unique<CodeObject>(file);
  } catch (const Fault& fault) {
    fail("{}: {}", path, fault.what());
  }
}

const Kernel& choose_kernel(const CodeObject& object, std::string_view name) {
  if (name.empty() && object.kernels().size() == 1) return object.kernels().front();
  if (const Kernel* kernel = object.find(name)) return *kernel;
  std::string names;
  for (const Kernel& kernel : object.kernels()) names += " " + kernel.name;
  fail("there is no kernel '{}'; the code object has:{}", name, names);
}

std::vector<Region> Buffers::regions() const {
  std::vector<Region> regions;
  for (const Mapping& mapping : mappings_) regions.push_back(mapping.region());
  return regions;
}

void ArgumentList::append(const void* value, size_t size) {
  const size_t alignment = std::max(size, spacing_);
  const size_t offset = (bytes_.size() + alignment - 1) / alignment * alignment;
  bytes_.resize(offset + size);
  std::memcpy(&bytes_[offset], value, size);
}

}  // namespace fattn::sim

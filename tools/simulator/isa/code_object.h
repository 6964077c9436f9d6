#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "isa/program.h"

namespace fattn::sim {

class CodeObject;

struct Argument {
  std::string kind;  // the metadata's .value_kind
  u32 offset, size;

  bool hidden() const { return kind.starts_with("hidden_"); }
};

struct Kernel {
  const CodeObject* object = nullptr;
  std::string name;
  std::vector<Argument> arguments;
  u32 argument_bytes = 0;
  u32 max_threads = 0;
  u32 lds_bytes = 0, scratch_bytes = 0;
  u32 vgprs = 0, agprs = 0,
      sgprs = 0;  // as the metadata counts them: from gfx90a on, vgprs includes the AGPRs
  int wave_size = 0;
  u32 entry = 0;       // offset in the image
  u32 descriptor = 0;  // likewise

  const Program& program() const;
};

// An AMDHSA shared object, laid out in memory as the loader would.
class CodeObject {
 public:
  // Throws a Fault if the bytes are anything else.
  explicit CodeObject(std::span<const u8> file);
  CodeObject(const CodeObject&) = delete;
  CodeObject& operator=(const CodeObject&) = delete;

  // The length of the ELF file that starts at `file`, or 0 if none does.
  static size_t file_size(const void* file);

  const Target& target() const { return *target_; }
  // Whether it may load on a device such as "gfx942:sramecc+:xnack-".
  bool runs_on(std::string_view device) const;
  std::span<const u8> image() const { return image_; }
  const std::vector<Kernel>& kernels() const { return kernels_; }
  const Kernel* find(std::string_view name) const;
  // Decodes on first use, which is not thread-safe.
  const Program& program(int wave_size) const;

 private:
  const Target* target_ = nullptr;
  u32 flags_ = 0;
  std::vector<u8> image_;
  std::span<const u8> text_;
  std::vector<Kernel> kernels_;
  mutable std::unique_ptr<Program> programs_[2];
};

}  // namespace fattn::sim

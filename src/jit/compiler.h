#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/target.h"
#include "jit/digest.h"
#include "jit/embedded.h"
#include "runtime/library.h"

namespace fattn {

// hipRTC or NVRTC. The two have the same functions under different prefixes.
class Compiler {
 public:
  virtual ~Compiler() = default;

  const std::string& path() const { return library_.path(); }

  // Covers all but the source that decides the output: the compiler's files, its options and the variables
  // that it reads. Paths are left out, so that a cache can move.
  Digest identity(const Target& target) const;

  // Throws FATTN_NO_COMPILER unless the compiler can run and knows the target. Needs compile_mutex().
  virtual void prepare(const Target& target) const = 0;

  // Returns the code object. Needs compile_mutex().
  std::string compile(const Target& target, const std::string& name, const std::string& source,
                      std::span<const EmbeddedFile> headers) const;

 protected:
  Compiler(Library library, const std::string& prefix, const std::string& output);

  // Adds a file to the identity.
  void depend_on(const std::string& path);

  Library library_;

 private:
  virtual std::vector<std::string> options(const Target& target) const = 0;
  virtual std::vector<const char*> variables() const = 0;

  Digest files_;
  int (*create_)(void** program, const char* source, const char* name, int header_count,
                 const char* const* header_texts, const char* const* header_names);
  int (*destroy_)(void** program);
  int (*compile_)(void* program, int option_count, const char* const* options);
  int (*log_size_)(void* program, size_t* size);
  int (*log_)(void* program, char* text);
  int (*code_size_)(void* program, size_t* size);
  int (*code_)(void* program, char* bytes);
};

// Loads it on first use, and throws FATTN_NO_COMPILER if it is missing.
const Compiler& compiler_of(Platform platform);
const Compiler& hip_compiler();
const Compiler& cuda_compiler();

void add_compiler_folder(const std::string& folder);
std::vector<std::string> compiler_folders();

}  // namespace fattn

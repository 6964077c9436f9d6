#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fattn.h"

namespace fattn {

struct LibrarySearch {
  std::string title;                 // for messages, such as "hipRTC"
  std::string stem;                  // "libhiprtc"
  std::vector<std::string> majors;   // of the soname, best first
  std::vector<std::string> first{};  // folders to try before the loader's path
  std::vector<std::string> last{};   // and after it
  fattn_status missing = FATTN_NO_DEVICE;
  std::string advice{};
};

// A vendor's shared library. It is opened privately and never closed.
class Library {
 public:
  // Prefers the copy that the process has loaded already, since two HIP runtimes in a process crash.
  explicit Library(const LibrarySearch& search);

  const std::string& path() const { return path_; }

  template <class Signature>
  void bind(Signature*& function, const char* name) const {
    function = reinterpret_cast<Signature*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_ = nullptr;
  std::string path_, advice_;
  fattn_status missing_;
};

// The file that the search would open, without opening it. Empty where only the loader can tell.
std::string library_file(const LibrarySearch& search);

// The path of the process's library named `stem`.so*, or empty.
std::string loaded_library(std::string_view stem);

std::string folder_of(const std::string& path);

// Where ROCm is installed when its libraries are not on the loader's path.
std::vector<std::string> rocm_folders();

}  // namespace fattn

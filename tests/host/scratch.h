#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace fattn {

// An empty folder for one test.
class Scratch {
 public:
  Scratch() : path_(std::filesystem::temp_directory_path() / "fattn-test-XXXXXX") {
    path_ = mkdtemp(path_.data());
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

}  // namespace fattn

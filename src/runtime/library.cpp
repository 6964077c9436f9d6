#include "runtime/library.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "runtime/environment.h"

namespace fattn {
namespace {

// The loader tries every folder for one name before the next name. Walking LD_LIBRARY_PATH here lets a user's
// ROCm 6 there win over the system's ROCm 7.
std::vector<std::string> loader_path_folders() {
  std::vector<std::string> folders;
  const std::string path = environment("LD_LIBRARY_PATH");
  for (size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = std::min(path.find(':', start), path.size());
    if (end > start) folders.push_back(path.substr(start, end - start));
  }
  return folders;
}

std::vector<std::string> candidates(const LibrarySearch& search) {
  std::vector<std::string> sonames, paths;
  for (const auto& major : search.majors) sonames.push_back(fmt::format("{}.so.{}", search.stem, major));
  const auto look_in = [&](const std::vector<std::string>& folders, const std::vector<std::string>& names) {
    for (const auto& folder : folders) {
      for (const auto& name : names) {
        std::string path = fmt::format("{}/{}", folder, name);
        if (access(path.c_str(), F_OK) == 0) paths.push_back(std::move(path));
      }
    }
  };
  if (std::string loaded = loaded_library(search.stem); !loaded.empty()) return {std::move(loaded)};
  // Wheels ship the bare name. Elsewhere it could be any version, or a link-time stub.
  std::vector<std::string> wheel_names = sonames;
  wheel_names.push_back(search.stem + ".so");
  look_in(search.first, wheel_names);
  look_in(loader_path_folders(), sonames);
  paths.insert(paths.end(), sonames.begin(), sonames.end());
  look_in(search.last, sonames);
  return paths;
}

}  // namespace

Library::Library(const LibrarySearch& search) : advice_(search.advice), missing_(search.missing) {
  std::string reasons;
  for (const auto& candidate : candidates(search)) {
    handle_ = dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_) break;
    // That a name is not on the loader's path goes without saying; any other reason is the clue.
    const std::string reason = dlerror();
    if (!reason.starts_with(candidate + ": cannot open shared object file: No such"))
      reasons += reason + ". ";
  }
  if (!handle_) {
    fail(missing_, "{} ({}.so.{}) {}. {}{}", search.title, search.stem, fmt::join(search.majors, " or ."),
         reasons.empty() ? "was not found" : "does not load", reasons, advice_);
  }
  link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, &map);
  path_ = map->l_name;
  log_line("{} is {}", search.title, path_);
}

void* Library::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (!address) fail(missing_, "{} lacks {}, so it is too old. {}", path_, name, advice_);
  return address;
}

std::string library_file(const LibrarySearch& search) {
  const std::string best = candidates(search).front();
  return best.find('/') == std::string::npos ? "" : best;
}

std::string loaded_library(std::string_view stem) {
  struct Query {
    std::string prefix;
    const char* path = "";
  } query{fmt::format("{}.so", stem)};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& wanted = *static_cast<Query*>(data);
        const std::string_view path = info->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with(wanted.prefix)) return 0;
        wanted.path = info->dlpi_name;
        return 1;
      },
      &query);
  return query.path;
}

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

std::vector<std::string> rocm_folders() {
  const std::string chosen = environment("ROCM_PATH");
  if (chosen.empty()) return {"/opt/rocm/lib"};
  return {chosen + "/lib", "/opt/rocm/lib"};
}

}  // namespace fattn

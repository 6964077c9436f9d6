#include "jit/jit.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <map>
#include <optional>

#include "base/error.h"
#include "jit/cache_entry.h"
#include "jit/compiler.h"
#include "runtime/environment.h"
#include "runtime/process_state.h"

namespace fattn {
namespace {

// Adds the embedded files that `text` includes, directly or not, whatever the conditions around them.
void collect_headers(std::string_view text, std::vector<EmbeddedFile>& headers) {
  constexpr std::string_view kInclude = "#include \"";
  for (size_t at = text.find(kInclude); at != text.npos; at = text.find(kInclude, at)) {
    at += kInclude.size();
    const std::string_view name = text.substr(at, text.find('"', at) - at);
    const auto is_it = [&](const EmbeddedFile& file) { return file.name == name; };
    for (const EmbeddedFile* file = kEmbeddedFiles; file->name; ++file) {
      if (!is_it(*file) || std::ranges::any_of(headers, is_it)) continue;
      headers.push_back(*file);
      collect_headers(file->text, headers);
    }
  }
}

std::vector<EmbeddedFile> headers_of(std::string_view source) {
  std::vector<EmbeddedFile> headers;
  collect_headers(source, headers);
  return headers;
}

auto& compiled_kernels() {
  static auto& kernels = immortal<std::map<std::string, CompiledKernel>>();
  return kernels;
}

std::optional<CompiledKernel> recall(const std::string& entry) {
  const auto& kernels = compiled_kernels();
  const std::lock_guard lock(table_mutex());
  const auto found = kernels.find(entry);
  return found == kernels.end() ? std::nullopt : std::optional(found->second);
}

void dump(const std::string& entry, const char* extension, std::string_view bytes) {
  const std::string folder = environment("FATTN_DUMP_DIR");
  if (folder.empty()) return;
  const std::string path = fmt::format("{}/{}.{}", folder, entry.substr(0, entry.rfind('.')), extension);
  const File file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!file || !file.write(bytes)) {
    warn_once(fmt::format("cannot write to FATTN_DUMP_DIR {}: {}", folder, errno_text(errno)));
  }
}

CompiledKernel remember(const std::string& entry, Platform platform, std::string code) {
  dump(entry, platform == Platform::hip ? "hsaco" : "cubin", code);
  const Resources resources = read_resources(platform, code);
  if (resources.scratch_bytes > 0) {
    log_line("{} uses {} bytes of scratch memory a lane, which is slow", entry, resources.scratch_bytes);
  }
  const CompiledKernel kernel{std::make_shared<const std::string>(std::move(code)), resources};
  auto& kernels = compiled_kernels();
  const std::lock_guard lock(table_mutex());
  return kernels.try_emplace(entry, kernel).first->second;
}

}  // namespace

std::string kernel_entry_name(const Target& target, const std::string& name, const std::string& source) {
  Digest key = compiler_of(target.platform).identity(target).then(source);
  for (const EmbeddedFile& header : headers_of(source)) key = key.then(header.text);
  return entry_name(fmt::format("{}-{}", target.name, name), key);
}

CompiledKernel compile_kernel(const Target& target, const std::string& name, const std::string& source,
                              const DiskCache& cache) {
  const std::string entry = kernel_entry_name(target, name, source);
  if (auto kernel = recall(entry)) return *kernel;
  dump(entry, "cpp", source);
  if (auto code = cache.load(entry)) {
    log_line("loaded {} from {}", entry, cache.folder());
    return remember(entry, target.platform, std::move(*code));
  }

  const std::lock_guard lock(compile_mutex());
  if (auto kernel = recall(entry)) return *kernel;  // another thread compiled it while this one waited
  const auto start = std::chrono::steady_clock::now();
  std::string code = compiler_of(target.platform).compile(target, name, source, headers_of(source));
  log_line("compiled {} in {:.2f} s", entry,
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  if (!cache.problem().empty() && !cache.folder().empty()) {
    warn_once(fmt::format("not using the cache folder {}: {}", cache.folder(), cache.problem()));
  }
  if (const std::string reason = cache.store(entry, code); !reason.empty()) {
    log_line("keeping {} in memory only: {}", entry, reason);
  }
  return remember(entry, target.platform, std::move(code));
}

}  // namespace fattn

#include "jit/compiler.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/error.h"
#include "jit/file.h"
#include "runtime/environment.h"
#include "runtime/process_state.h"

namespace fattn {
namespace {

constexpr size_t kMaxLogBytes = 16384;

std::vector<std::string>& added_folders() {
  static auto& folders = immortal<std::vector<std::string>>();
  return folders;
}

std::string fetch(void* program, int (*get_size)(void*, size_t*), int (*get)(void*, char*)) {
  size_t size = 0;
  if (get_size(program, &size) != 0 || size == 0) return "";
  std::string bytes(size, '\0');
  return get(program, bytes.data()) == 0 ? bytes : "";
}

}  // namespace

Compiler::Compiler(Library library, const std::string& prefix, const std::string& output)
    : library_(std::move(library)) {
  library_.bind(create_, (prefix + "CreateProgram").c_str());
  library_.bind(destroy_, (prefix + "DestroyProgram").c_str());
  library_.bind(compile_, (prefix + "CompileProgram").c_str());
  library_.bind(log_size_, (prefix + "GetProgramLogSize").c_str());
  library_.bind(log_, (prefix + "GetProgramLog").c_str());
  library_.bind(code_size_, (prefix + "Get" + output + "Size").c_str());
  library_.bind(code_, (prefix + "Get" + output).c_str());
  depend_on(path());
}

// A library's first page holds its build id and the sizes of its segments. Hashing 100 MB would not fit in
// the time of a warm plan.
void Compiler::depend_on(const std::string& path) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto first_page = file ? file.read(4096) : std::nullopt;
  if (!first_page) fail(FATTN_NO_COMPILER, "{} cannot be read: {}", path, errno_text(errno));
  files_ = files_.then(*first_page).then(std::to_string(lseek(file.descriptor(), 0, SEEK_END)));
}

Digest Compiler::identity(const Target& target) const {
  Digest digest = files_;
  for (const auto& option : options(target)) digest = digest.then(option);
  for (const char* variable : variables()) digest = digest.then(environment(variable));
  return digest;
}

std::string Compiler::compile(const Target& target, const std::string& name, const std::string& source,
                              std::span<const EmbeddedFile> headers) const {
  prepare(target);
  std::vector<const char*> texts, names, arguments;
  for (const EmbeddedFile& header : headers) {
    texts.push_back(header.text);
    names.push_back(header.name);
  }
  const std::vector<std::string> chosen = options(target);
  for (const auto& option : chosen) arguments.push_back(option.c_str());

  void* program = nullptr;
  int status = create_(&program, source.c_str(), (name + ".cpp").c_str(), static_cast<int>(headers.size()),
                       texts.data(), names.data());
  const auto destroy = [this](void* created) { destroy_(&created); };
  const std::unique_ptr<void, decltype(destroy)> owner(program, destroy);
  if (status == 0) status = compile_(program, static_cast<int>(arguments.size()), arguments.data());

  std::string messages = program ? fetch(program, log_size_, log_) : "";
  messages.resize(std::min({messages.find('\0'), messages.size(), kMaxLogBytes}));
  std::string code = status == 0 ? fetch(program, code_size_, code_) : "";
  if (code.empty()) {
    if (messages.empty()) {
      messages = fmt::format("no message. It needs room for temporary files: check TMPDIR (now '{}') or /tmp",
                             environment("TMPDIR"));
    }
    fail(FATTN_COMPILE_FAILED, "{} did not compile for {}: {} gave error {} and {}", name, target.name,
         path(), status, messages);
  }
  if (!messages.empty()) log_line("the compiler says of {}:\n{}", name, messages);
  return code;
}

const Compiler& compiler_of(Platform platform) {
  return platform == Platform::hip ? hip_compiler() : cuda_compiler();
}

void add_compiler_folder(const std::string& folder) {
  auto& folders = added_folders();
  const std::lock_guard lock(table_mutex());
  if (std::ranges::find(folders, folder) == folders.end()) folders.push_back(folder);
}

std::vector<std::string> compiler_folders() {
  const auto& folders = added_folders();
  const std::lock_guard lock(table_mutex());
  return folders;
}

}  // namespace fattn

#include "api/manifest_writer.h"

#include <fcntl.h>

#include <cerrno>
#include <set>

#include "jit/file.h"
#include "plan/tensors.h"
#include "runtime/environment.h"
#include "runtime/process_state.h"

namespace fattn {
namespace {

// Holds names and numbers alone, so nothing needs escaping.
class Line {
 public:
  template <class Value>
  void add(std::string_view name, const Value& value) {
    members_ += fmt::format(R"({}"{}": {})", members_.empty() ? "" : ", ", name, value);
  }
  template <class Value>
  void add_unless(const Value& usual, std::string_view name, const Value& value) {
    if (value != usual) add(name, value);
  }
  void add_word(std::string_view name, std::string_view word) { add(name, fmt::format(R"("{}")", word)); }
  std::string text() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

void add_options(Line& line, const AttentionOptions& options) {
  line.add_word("operation", "attention");
  line.add("heads", options.heads);
  line.add_unless(options.heads, "kv_heads", options.kv_heads);
  line.add("head_dim", options.head_dim);
  line.add_unless(options.head_dim, "value_dim", options.value_dim);
  if (const auto& bounds = options.bounds) {
    line.add("bounds", fmt::format("[{}, {}, {}, {}]", bounds->sequences, bounds->query_length,
                                   bounds->key_length, bounds->tokens));
  }
  if (options.scale) line.add("scale", *options.scale);
  line.add_unless(0.0f, "softcap", options.softcap);
  line.add_unless(false, "causal", options.causal);
  line.add_unless(false, "top_left", options.top_left);
  line.add_unless<std::string>("[-1, -1]", "window",
                               fmt::format("[{}, {}]", options.window_left, options.window_right));
  line.add_unless<int64_t>(0, "chunk", options.chunk);
  line.add_unless(0, "splits", options.splits);
  line.add_unless(false, "batch_invariant", options.batch_invariant);
}

void add_options(Line& line, const MergeOptions& options) {
  line.add_word("operation", "merge");
  line.add("value_dim", options.value_dim);
}

void add_options(Line& line, const NormOptions& options) {
  line.add_word("operation", options.subtracts_mean ? "layer_norm" : "rms_norm");
  line.add("hidden_size", options.hidden_size);
  line.add_unless(NormOptions{}.epsilon, "epsilon", options.epsilon);
  line.add_unless(false, "zero_centered", options.zero_centered);
}

void add_options(Line& line, const RotaryOptions& options) {
  line.add_word("operation", "rotary");
  line.add("head_dim", options.head_dim);
  line.add_unless(false, "conjugate", options.conjugate);
}

bool is_new(const std::string& path, const std::string& line) {
  static auto& recorded = immortal<std::set<std::string>>();
  const std::lock_guard lock(table_mutex());
  return recorded.insert(line + path).second;
}

}  // namespace

std::string manifest_word(const char* enumerator) {
  std::string word = enumerator;
  if (word.starts_with("FATTN_")) word.erase(0, word.find('_') + 1);
  for (char& letter : word) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';  // whatever the locale
  }
  return word;
}

std::string manifest_line(const Descriptor& descriptor) {
  Line line, tensors;
  std::visit([&](const auto& options) { add_options(line, options); }, descriptor.options);
  line.add_word("dtype", manifest_word(dtype_name(descriptor.dtype)));
  for (int role = 0; role < kRoleLimit; ++role) {
    if (const auto dtype = descriptor.declared[role]) {
      tensors.add_word(manifest_word(role_name(role)), manifest_word(dtype_name(*dtype)));
    }
  }
  line.add_unless<std::string>("{}", "tensors", tensors.text());
  line.add_unless(true, "aligned", descriptor.aligned);
  line.add_unless(false, "backward", descriptor.backward);
  line.add_unless(false, "deterministic", descriptor.deterministic);
  line.add_unless(false, "rotary_interleaved", descriptor.rotary_interleaved);
  line.add_unless(false, "portable", descriptor.portable);
  line.add_unless(0.0f, "dropout", descriptor.dropout);
  line.add_unless(-1, "candidate", descriptor.candidate);
  return line.text();
}

void record_in_manifest(const Descriptor& descriptor) {
  const std::string path = environment("FATTN_RECORD_MANIFEST");
  if (path.empty()) return;
  const std::string line = manifest_line(descriptor) + '\n';
  if (!is_new(path, line)) return;
  // One appending write, so that the ranks of a job can share the file.
  const File file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644));
  if (!file || !file.write(line)) {
    warn_once(fmt::format("cannot write to FATTN_RECORD_MANIFEST {}: {}", path, errno_text(errno)));
  }
}

}  // namespace fattn

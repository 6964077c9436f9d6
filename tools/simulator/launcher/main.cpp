// fattn-launch: runs one kernel of any code object on the simulator.

#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <fstream>

#include "isa/syntax.h"
#include "launcher/foreign.h"

namespace fattn::sim {
namespace {

constexpr std::string_view kUsage = R"(Usage: fattn-launch [OPTION...] CODE_OBJECT [ARGUMENT...]
Runs one kernel of an AMD code object on the simulator, for the target that the file names.

  --list           run nothing; show the kernels, and the instructions that the simulator lacks
  --kernel NAME    needed if the file has several
  --grid X[,Y,Z]   workgroups (default 1)
  --block X[,Y,Z]  threads in each (default: the kernel's limit)
  --lds BYTES      dynamic LDS (default 0)
  --spacing BYTES  start each argument at a multiple of this (default: of its own size)

Arguments, in the kernel's order:
  i32:N  u32:N  i64:N  u64:N  f32:X   a value
  in:FILE                             a buffer that holds the file
  inout:FILE                          the same, written back afterwards
  out:BYTES:FILE                      a buffer of poison, saved afterwards

FATTN_SIM_CHECKS, FATTN_SIM_SEED and FATTN_SIM_THREADS apply.
)";

template <class T>
T parse(std::string_view text, std::string_view what) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) fail("{}: '{}' is not a number in its range", what, text);
  return value;
}

Dim3 parse_size(std::string_view text, std::string_view what) {
  Dim3 size{1, 1, 1};
  const std::vector<std::string_view> words = split_words(text);
  if (words.empty() || words.size() > size.size())
    fail("{} is '{}', but must be X, X,Y or X,Y,Z", what, text);
  for (size_t axis = 0; axis < words.size(); ++axis) size[axis] = parse<u32>(words[axis], what);
  return size;
}

struct Job {
  explicit Job(size_t spacing) : arguments(spacing) {}

  void add(std::string_view argument);
  void save_outputs() const;

  ArgumentList arguments;
  Buffers buffers;
  std::vector<std::pair<std::string, std::span<u8>>> outputs;
};

void Job::add(std::string_view argument) {
  std::string_view rest = argument;
  const bool written_back = strip_prefix(rest, "inout:");
  if (written_back || strip_prefix(rest, "in:")) {
    const std::vector<u8> contents = read_file(std::string(rest));
    const std::span buffer = buffers.allocate<u8>(contents.size());
    std::ranges::copy(contents, buffer.begin());
    arguments.add(buffer.data());
    if (written_back) outputs.emplace_back(rest, buffer);
  } else if (strip_prefix(rest, "out:") && rest.find(':') != std::string_view::npos) {
    const size_t colon = rest.find(':');
    outputs.emplace_back(rest.substr(colon + 1),
                         buffers.allocate<u8>(parse<u32>(rest.substr(0, colon), argument)));
    arguments.add(outputs.back().second.data());
  } else if (strip_prefix(rest, "i32:")) {
    arguments.add(parse<i32>(rest, argument));
  } else if (strip_prefix(rest, "u32:")) {
    arguments.add(parse<u32>(rest, argument));
  } else if (strip_prefix(rest, "i64:")) {
    arguments.add(parse<i64>(rest, argument));
  } else if (strip_prefix(rest, "u64:")) {
    arguments.add(parse<u64>(rest, argument));
  } else if (strip_prefix(rest, "f32:")) {
    arguments.add(parse<float>(rest, argument));
  } else {
    fail("'{}' is not an argument that --help lists", argument);
  }
}

void Job::save_outputs() const {
  for (const auto& [path, buffer] : outputs) {
    if (!std::ofstream(path, std::ios::binary)
             .write(reinterpret_cast<const char*>(buffer.data()), std::ssize(buffer))
             .flush()) {
      fail("cannot write {}", path);
    }
  }
}

void list(const CodeObject& object) {
  for (const Kernel& kernel : object.kernels()) {
    fmt::print("{} for {}: up to {} threads, {} bytes of arguments, {} of LDS\n", kernel.name,
               object.target().processor, kernel.max_threads, kernel.argument_bytes, kernel.lds_bytes);
    if (const std::string lines = kernel.program().unsupported(); !lines.empty())
      fmt::print("  not modelled:{}\n", lines);
  }
}

int launch_from(int count, char** words) {
  constexpr option kOptions[] = {
      {"kernel", required_argument, nullptr, 'k'},  {"grid", required_argument, nullptr, 'g'},
      {"block", required_argument, nullptr, 'b'},   {"lds", required_argument, nullptr, 'l'},
      {"spacing", required_argument, nullptr, 's'}, {"list", no_argument, nullptr, 'i'},
      {"help", no_argument, nullptr, 'h'},          {}};
  Launch launch;
  std::string_view name;
  std::optional<Dim3> block;
  size_t spacing = 1;
  bool lists = false;
  for (int chosen = 0; (chosen = getopt_long(count, words, "h", kOptions, nullptr)) != -1;) {
    switch (chosen) {
      case 'k': name = optarg; break;
      case 'g': launch.grid = parse_size(optarg, "--grid"); break;
      case 'b': block = parse_size(optarg, "--block"); break;
      case 'l': launch.dynamic_lds_bytes = parse<u32>(optarg, "--lds"); break;
      case 's': spacing = parse<u8>(optarg, "--spacing"); break;
      case 'i': lists = true; break;
      case 'h': fmt::print("{}", kUsage); return 0;
      default: fail("see --help");
    }
  }
  if (optind == count) fail("a code object is needed\n{}", kUsage);

  const std::unique_ptr<CodeObject> object = load_code_object(words[optind]);
  if (lists) {
    list(*object);
    return 0;
  }
  launch.kernel = &choose_kernel(*object, name);
  launch.block = block.value_or(Dim3{launch.kernel->max_threads, 1, 1});
  Job job(spacing);
  for (int i = optind + 1; i < count; ++i) job.add(words[i]);
  launch.arguments = job.arguments.bytes();
  launch.memory = job.buffers.regions();

  launch.kernel->program();  // decoding is not timed
  const std::clock_t start = std::clock();
  const u64 executed = run(launch, Options::from_environment());
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  job.save_outputs();
  fmt::print(
      "{} on simulated {}: {} wave-instructions in {:.3f} CPU seconds, {:.1f} million a second on each "
      "core\n",
      launch.kernel->name, object->target().processor, executed, seconds,
      1e-6 * static_cast<double>(executed) / seconds);
  return 0;
}

}  // namespace
}  // namespace fattn::sim

int main(int count, char** words) try {
  return fattn::sim::launch_from(count, words);
} catch (const std::exception& error) {
  fmt::print(stderr, "fattn-launch: {}\n", error.what());
  return 1;
}

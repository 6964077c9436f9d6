#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <functional>

#include "cli/commands.h"
#include "fattn.h"

namespace fattn::cli {
namespace {

const CLI::Range kCount(int64_t{1}, int64_t{1} << 30);

void add_device(CLI::App& command, std::string& device) {
  command.add_option("--device", device, "hip:N, cuda:N or cpu. Default: the first GPU, else the CPU");
}

// Returns --heads, which the layer's other flags need.
CLI::Option* add_layer(CLI::App& command, Layer& layer) {
  auto* heads = command.add_option("--heads", layer.heads, "Query heads")->check(kCount);
  auto* dim = command.add_option("--dim", layer.dim, "Head size")->check(kCount);
  heads->needs(dim);
  for (auto* option : {
           dim,
           command.add_option("--kv-heads", layer.kv_heads, "Key heads. Default: --heads")->check(kCount),
           command.add_option("--value-dim", layer.value_dim, "Head size of V. Default: --dim")
               ->check(kCount),
           command.add_flag("--causal", layer.causal, "Hide later keys"),
           command.add_option("--window", layer.window, "LEFT,RIGHT; -1 leaves a side open")->delimiter(','),
           command.add_option("--softcap", layer.softcap, "Cap of the scores"),
       }) {
    option->needs(heads);
  }
  return heads;
}

void add_timing(CLI::App& command, TimingOptions& options) {
  add_device(command, options.device);
  auto* file =
      command.add_option("workloads", options.workloads_file, "A file such as tools/bench/workloads.json");
  command.add_option("--only", options.only, "Rows of that file, by family or part of the name")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(file);
  auto* heads = add_layer(command, options.layer)->excludes(file);
  auto* length = command.add_option("--length", options.length, "Tokens of a sequence")->check(kCount);
  heads->needs(length);
  for (auto* option : {
           length,
           command.add_option("--batch", options.batch, "Sequences")->check(kCount)->capture_default_str(),
           command.add_flag("--packed", options.packed, "Pass the sequences as one packed batch"),
           command.add_option("--page", options.page, "Decode one token over pages of this size")
               ->check(kCount),
           command.add_flag("--backward", options.layer.backward, "Time the backward pass"),
       }) {
    option->needs(heads);
  }
  command.add_option("--dtype", options.dtype, "f16, bf16 or f32")->capture_default_str();
  command.add_flag("--portable", options.portable, "Use the schedule of AMD cards on Hopper too");
  command.add_option("--repeats", options.repeats, "Timed calls")
      ->check(CLI::Range(1, 10000))
      ->capture_default_str();
}

void add_warmup(CLI::App& command, WarmupOptions& options) {
  command.add_option("--arch", options.targets, "Targets, such as gfx942,gfx950. Default: the first GPU's")
      ->delimiter(',');
  command.add_option("--manifest", options.manifests, "Plans, as FATTN_RECORD_MANIFEST writes them");
  command.add_option("--config", options.configs, "A Hugging Face config.json");
  add_layer(command, options.layer);
  command
      .add_option("--dtype", options.dtypes, "For --config and --heads. Default: the config's, else f16,bf16")
      ->delimiter(',');
  command.add_flag("--backward", options.layer.backward, "For --config and --heads: training too");
  command.add_option("-j,--jobs", options.jobs, "Compiler processes. Default: one a core")
      ->check(CLI::Range(1, 1024));
}

int run(int argc, char** argv) {
  CLI::App app("FlashAttention for AMD GPUs", "fattn");
  app.set_version_flag("--version", fattn_version());
  app.require_subcommand(1);
  bool json = false, succeeded = false;
  const auto add = [&](CLI::App& parent, const char* name, const char* purpose,
                       const std::function<bool()>& action) -> CLI::App& {
    CLI::App& command = *parent.add_subcommand(name, purpose);
    command.add_flag("--json", json, "Print JSON");
    return *command.callback([&succeeded, action] { succeeded = action(); });
  };

  add(app, "info", "Show the runtimes, compilers and devices found, and what is missing",
      [&] { return info(json); });

  std::string device;
  bool quick = false;
  auto& testing = add(app, "selftest", "Check a spread of operations against a float64 reference",
                      [&] { return selftest(device, quick, json); });
  add_device(testing, device);
  testing.add_flag("--quick", quick, "Only the first few cases");

  TimingOptions timing;
  auto& benching = add(app, "bench", "Time attention", [&] { return bench(timing, json); });
  add_timing(benching, timing);
  benching.add_option("--candidates", timing.candidates, "Tile choices: auto, all, or numbers from 0")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->capture_default_str();
  add_timing(add(app, "tune", "Time every tile choice and keep the fastest for later plans",
                 [&] { return tune(timing, json); }),
             timing);

  WarmupOptions warming;
  add_warmup(add(app, "warmup", "Compile kernels into the cache; needs no GPU",
                 [&] { return warmup(warming, json); }),
             warming);

  std::optional<uint32_t> megabytes;
  auto& cache = *app.add_subcommand("cache", "Look after the kernel cache")->require_subcommand(1);
  const auto cache_action = [&](CacheAction action) {
    return [&, action] { return manage_cache(action, megabytes, json); };
  };
  add(cache, "list", "List the entries, least recently used first", cache_action(CacheAction::list));
  add(cache, "verify", "Check every entry; fails if one is damaged", cache_action(CacheAction::verify));
  add(cache, "prune", "Remove damaged entries, then the least recently used",
      cache_action(CacheAction::prune))
      .add_option("--max-mb", megabytes, "Mebibytes to keep. Default: the cache's limit");
  add(cache, "clear", "Remove every entry", cache_action(CacheAction::clear));

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return succeeded ? 0 : 1;
}

}  // namespace
}  // namespace fattn::cli

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // rows appear as they are measured, in a pipe too
  try {
    return fattn::cli::run(argc, argv);
  } catch (const std::exception& error) {
    fmt::print(stderr, "fattn: {}\n", error.what());
    return 1;
  }
}

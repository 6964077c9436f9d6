#include <algorithm>
#include <set>

#include "api/handles.h"
#include "api/manifest_writer.h"
#include "cli/info.h"
#include "cli/kernel_batch.h"
#include "cli/manifest.h"
#include "cli/model_config.h"
#include "cli/workload.h"

namespace fattn::cli {
namespace {

// The optional tensors of each way in which engines call a layer.
using Usage = std::vector<std::pair<fattn_role, fattn_dtype>>;

std::vector<Usage> usages_of(const Layer& layer) {
  std::vector<Usage> usages = {
      {},
      {{FATTN_MASK, FATTN_BOOL}},
      {{FATTN_CU_SEQLENS_Q, FATTN_I32}, {FATTN_CU_SEQLENS_K, FATTN_I32}},
  };
  if (layer.causal && !layer.backward) {
    usages.push_back({{FATTN_PAGE_TABLE, FATTN_I32}, {FATTN_SEQUSED_K, FATTN_I32}});
    usages.push_back(
        {{FATTN_PAGE_TABLE, FATTN_I32}, {FATTN_SEQUSED_K, FATTN_I32}, {FATTN_CU_SEQLENS_Q, FATTN_I32}});
  }
  return usages;
}

void add_plans(const ModelLayer& model, fattn_dtype dtype, std::vector<WantedPlan>& plans) {
  Descriptor base;
  try {
    const harness::Desc desc = describe_layer(model.layer, dtype);
    harness::succeed(fattn_attention_set_chunk(desc.get(), model.chunk));
    base = desc->descriptor;
  } catch (const harness::Refusal& refusal) {
    fail(refusal.status, "{}: {}", model.origin, refusal.what());
  }
  if (model.sinks) base.declared[FATTN_SINKS] = FATTN_F32;
  if (model.alibi) base.declared[FATTN_ALIBI_SLOPES] = FATTN_F32;
  if (model.relative_bias) base.declared[FATTN_BIAS] = dtype;
  for (const Usage& usage : usages_of(model.layer)) {
    Descriptor& descriptor = plans.emplace_back(WantedPlan{base, model.origin}).descriptor;
    for (const auto& [role, type] : usage) descriptor.declared[role] = type;
  }
}

std::vector<WantedPlan> wanted_plans(const WarmupOptions& options) {
  std::vector<WantedPlan> plans;
  for (const auto& file : options.manifests) {
    std::ranges::move(parse_manifest(read_text_file(file), file), std::back_inserter(plans));
  }
  std::vector<ModelLayer> layers;
  for (const auto& file : options.configs) {
    std::ranges::move(parse_model_config(read_text_file(file), file), std::back_inserter(layers));
  }
  if (options.layer.heads > 0) layers.push_back({.layer = options.layer, .origin = "the flags"});
  require(!layers.empty() || !plans.empty(), "give --manifest, --config, or a layer with --heads and --dim");
  require(!layers.empty() || (options.dtypes.empty() && !options.layer.backward),
          "--dtype and --backward apply to --config and --heads; a manifest has its own");

  for (ModelLayer& model : layers) {
    std::vector<fattn_dtype> dtypes;
    for (const auto& name : options.dtypes) dtypes.push_back(parse_dtype(name));
    if (dtypes.empty()) dtypes = model.dtype ? std::vector{*model.dtype} : std::vector{FATTN_F16, FATTN_BF16};
    for (const bool backward : {false, true}) {
      if (backward && !options.layer.backward) continue;
      model.layer.backward = backward;
      for (const fattn_dtype dtype : dtypes) add_plans(model, dtype, plans);
    }
  }
  return plans;
}

// Bounds guide the choice of tiles, and a deployment's will differ from those of any rehearsal.
std::vector<Bounds> spread_of_bounds() {
  std::vector<Bounds> spread;
  for (int64_t queries = 1; queries <= 1 << 17; queries *= 2) {
    for (const int64_t sequences : {1, 8, 64, 512, 4096}) {
      for (const int64_t keys : {queries, int64_t{2048}, int64_t{1} << 20}) {
        spread.push_back({sequences, queries, keys, 0});
        spread.push_back({sequences, queries, keys, std::max(sequences, queries)});
      }
    }
  }
  return spread;
}

void add_kernels(const std::vector<WantedPlan>& plans, const Target& target, KernelBatch& batch) {
  std::set<std::string> spread_already;
  for (auto [descriptor, origin] : plans) {
    auto* attention = std::get_if<AttentionOptions>(&descriptor.options);
    if (attention && !attention->bounds) attention->bounds = Bounds{1, 1, 1, 0};
    try {
      batch.add(descriptor, target, origin);
    } catch (const Error& error) {
      fail(error.status(), "{}: on {}: {}", origin, target.name, error.what());
    }
    if (!attention) continue;
    attention->bounds.reset();
    if (!spread_already.insert(manifest_line(descriptor)).second) continue;
    for (const Bounds& bounds : spread_of_bounds()) {
      attention->bounds = bounds;
      batch.add_if_supported(descriptor, target, origin);
    }
  }
}

std::vector<Target> chosen_targets(const std::vector<std::string>& names) {
  std::vector<Target> targets;
  for (const auto& name : names) targets.push_back(target_from_name(name));
  if (names.empty()) targets.push_back(open_device("")->target);
  require(std::ranges::count(targets, Platform::cpu, &Target::platform) == 0,
          "the CPU needs no warm-up; name the GPUs with --arch, such as --arch gfx942,gfx950");
  return targets;
}

}  // namespace

bool warmup(const WarmupOptions& options, bool json) {
  const std::vector<WantedPlan> plans = wanted_plans(options);
  KernelBatch batch;
  for (const Target& target : chosen_targets(options.targets)) add_kernels(plans, target, batch);
  const DiskCache cache = writable_cache();
  const auto outcome = batch.compile(cache, options.jobs, /*show_progress=*/true);

  Json failures = Json::array();
  for (const auto& [kernel, wanted_by, reason] : outcome.failures) {
    failures.push_back({{"kernel", kernel}, {"wanted_by", wanted_by}, {"reason", reason}});
    if (!json) fmt::print("FAILED {} (for {}): {}\n", kernel, wanted_by, reason);
  }
  if (json) {
    print_json({{"folder", cache.folder()},
                {"kernels", outcome.stored},
                {"compiled", outcome.compiled},
                {"failures", failures}});
  } else {
    fmt::print("{} kernels are in {}: {} compiled now, {} failed\n", outcome.stored.size(), cache.folder(),
               outcome.compiled, failures.size());
  }
  return failures.empty();
}

}  // namespace fattn::cli

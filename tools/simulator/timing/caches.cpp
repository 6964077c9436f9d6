#include "timing/caches.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "timing/grid.h"
#include "timing/scout.h"

namespace fattn::sim::timing {
namespace {

constexpr u64 kEffort = 1'000'000;  // scouted instructions, beyond the least
constexpr u64 kMostReferences = 200'000;
constexpr u64 kBlock = 128;
constexpr size_t kNearby = 8;

// One lane's address stands for all that its instruction loads in the whole workgroup: workgroups that share
// that address nearly always share the rest.
struct Reference {
  double time;
  u64 block;
  u32 bytes, instruction;
  int die;
  bool counts;  // false if it only warms the caches
};

class LruCache {
 public:
  explicit LruCache(double capacity) : room_(capacity) {}

  bool touch(const Reference& reference) {
    const auto [entry, missed] = entries_.try_emplace(reference.block, Entry{0, reference.bytes});
    entry->second.stamp = oldest_ + history_.size();
    history_.push_back(reference.block);
    if (missed) room_ -= reference.bytes;
    for (; room_ < 0 && !history_.empty(); history_.pop_front(), ++oldest_) {
      const auto victim = entries_.find(history_.front());
      if (victim->second.stamp != oldest_) continue;
      room_ += victim->second.bytes;
      entries_.erase(victim);
    }
    return !missed;
  }

 private:
  struct Entry {
    u64 stamp;
    u32 bytes;
  };

  double room_;
  u64 oldest_ = 0;
  std::deque<u64> history_;
  std::unordered_map<u64, Entry> entries_;
};

std::vector<Reference> gather(Scout& scout, const Launch& launch, const Card& card,
                              std::span<const u32> lengths) {
  const Occupancy occupancy = occupancy_of(launch);
  std::vector<Duration> durations;
  for (const double length : lengths) durations.push_back({length, length});
  const Schedule schedule = schedule_grid(card, {occupancy.workgroups, 1, 0}, durations);

  std::vector<Reference> references;
  // In a long launch the workgroups that meet empty caches are too few to matter.
  const u64 resident = static_cast<u64>(card.units) * occupancy.workgroups;
  const u64 warming = lengths.size() >= 4 * resident ? resident : 0;
  for (u64 workgroup = 0, effort = 0;
       workgroup < lengths.size() && (workgroup < warming + resident || effort < kEffort); ++workgroup) {
    const auto path = scout.follow(workgroup);
    if (!path) return {};
    effort += path->effort;
    const size_t first = references.size();
    for (const Scout::Load& load : path->loads) {
      // The vector cache serves a block that the wave has just touched.
      const auto nearby = std::span(references).last(std::min(kNearby, references.size() - first));
      const u32 bytes = load.bytes * occupancy.waves;
      if (const auto same = std::ranges::find(nearby, load.address / kBlock, &Reference::block);
          same != nearby.end()) {
        same->bytes += bytes;
      } else {
        references.push_back({schedule.starts[workgroup] + load.position, load.address / kBlock, bytes,
                              load.instruction, static_cast<int>(workgroup % card.dies),
                              workgroup >= warming});
      }
    }
  }
  return references;
}

}  // namespace

std::vector<Misses> find_misses(const Launch& launch, const Card& card, std::span<const u32> lengths) {
  Scout scout(launch, Scout::Goal::kAddresses);
  std::vector<Reference> references = gather(scout, launch, card, lengths);
  // A share of the blocks in that share of the capacity behaves like the whole.
  const u64 thinning = references.size() / kMostReferences + 1;
  std::erase_if(references,
                [&](const Reference& r) { return (r.block * 0x9e3779b97f4a7c15 >> 40) % thinning != 0; });
  std::ranges::sort(references, {}, &Reference::time);
  const double mebibyte = double{1 << 20} / static_cast<double>(thinning);
  std::vector<LruCache> l2(card.dies, LruCache(card.target().l2_mebibytes * mebibyte));
  LruCache last_level(card.last_level_mebibytes * mebibyte);

  struct Sums {
    double asked = 0, past_l2 = 0, past_last_level = 0;
  };
  std::vector<Sums> sums(launch.kernel->program().instructions.size());
  Sums all;
  for (const Reference& reference : references) {
    const bool past_l2 = !l2[reference.die].touch(reference);
    const bool past_last_level = past_l2 && !last_level.touch(reference);
    if (!reference.counts) continue;
    for (Sums* sum : {&sums[reference.instruction], &all}) {
      sum->asked += reference.bytes;
      sum->past_l2 += past_l2 ? reference.bytes : 0;
      sum->past_last_level += past_last_level ? reference.bytes : 0;
    }
  }
  std::vector<Misses> misses(sums.size());
  for (size_t i = 0; i < sums.size() && all.asked > 0; ++i) {
    if (!scout.runs(i)) continue;
    const Sums& sum = sums[i].asked > 0 ? sums[i] : all;
    misses[i] = {static_cast<float>(sum.past_l2 / sum.asked),
                 static_cast<float>(sum.past_last_level / sum.asked)};
  }
  return misses;
}

}  // namespace fattn::sim::timing

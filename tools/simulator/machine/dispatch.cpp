#include "machine/dispatch.h"

#include <llvm/Support/AMDHSAKernelDescriptor.h>

#include <algorithm>
#include <cstring>

#include "isa/syntax.h"
#include "machine/wave.h"

namespace fattn::sim {
namespace {

namespace hsa = llvm::amdhsa;

// The compiler may widen its last argument load up to the next multiple of this.
constexpr size_t kArgumentPadding = 64;

u32 field(u32 word, u32 mask) { return (word & mask) >> __builtin_ctz(mask); }

u64 hidden_value(std::string_view kind, const Launch& launch) {
  const size_t axis = kind.back() - 'x';
  if (kind.starts_with("hidden_block_count_")) return launch.grid.at(axis);
  if (kind.starts_with("hidden_group_size_")) return launch.block.at(axis);
  if (kind == "hidden_grid_dims") return 3;
  if (kind == "hidden_dynamic_lds_size") return launch.dynamic_lds_bytes;
  if (kind == "hidden_shared_base") return kSharedAperture >> 32;
  if (kind == "hidden_private_base") return kPrivateAperture >> 32;
  return 0;
}

Region constant_region(const void* data, size_t size) { return {reinterpret_cast<u64>(data), size, false}; }

}  // namespace

Dispatch::Dispatch(const Launch& launch, const Options& options)
    : launch(launch),
      options(options),
      program(launch.kernel->program()),
      image_base(reinterpret_cast<u64>(launch.kernel->object->image().data())),
      arguments_(launch.arguments),
      regions_(launch.memory),
      races(launch.kernel->object->target()) {
  fill_hidden_arguments();
  const Dim3& block = launch.block;
  packet_ = {3 << 16,
             block[0] | block[1] << 16,
             block[2],
             launch.grid[0] * block[0],
             launch.grid[1] * block[1],
             launch.grid[2] * block[2],
             launch.kernel->scratch_bytes,
             launch.lds_bytes()};
  regions_.push_back(constant_region(arguments_.data(), arguments_.size()));
  regions_.push_back(constant_region(packet_.data(), sizeof packet_));
  regions_.push_back({image_base, launch.kernel->object->image().size(), false});
  std::ranges::sort(regions_, {}, &Region::base);
  read_descriptor();
}

void Dispatch::fill_hidden_arguments() {
  const size_t size = std::max<size_t>(arguments_.size(), launch.kernel->argument_bytes);
  arguments_.resize((size / kArgumentPadding + 1) * kArgumentPadding);
  for (const Argument& argument : launch.kernel->arguments) {
    if (!argument.hidden()) continue;
    const u64 value = hidden_value(argument.kind, launch);
    std::memcpy(&arguments_[argument.offset], &value, std::min<size_t>(argument.size, sizeof value));
  }
}

void Dispatch::read_descriptor() {
  hsa::kernel_descriptor_t descriptor;
  std::memcpy(&descriptor, host_pointer(image_base + launch.kernel->descriptor), sizeof descriptor);
  resources1_ = descriptor.compute_pgm_rsrc1;
  resources2_ = descriptor.compute_pgm_rsrc2;

  const auto offer = [&](u32 property, std::initializer_list<u32> words) {
    if ((descriptor.kernel_code_properties & property) != 0) user_sgprs_.insert(user_sgprs_.end(), words);
  };
  const auto offer_pointer = [&](u32 property, const void* pointer) {
    const auto address = reinterpret_cast<u64>(pointer);
    offer(property, {static_cast<u32>(address), static_cast<u32>(address >> 32)});
  };
  offer(hsa::KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_BUFFER, {0, 0, ~0U, kScratchDescriptor});
  offer_pointer(hsa::KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_PTR, packet_.data());
  offer_pointer(hsa::KERNEL_CODE_PROPERTY_ENABLE_SGPR_QUEUE_PTR, nullptr);
  offer_pointer(hsa::KERNEL_CODE_PROPERTY_ENABLE_SGPR_KERNARG_SEGMENT_PTR, arguments_.data());
  offer(hsa::KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_ID, {0, 0});
  offer(hsa::KERNEL_CODE_PROPERTY_ENABLE_SGPR_FLAT_SCRATCH_INIT, {0, 0});
  offer(hsa::KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_SIZE, {launch.kernel->scratch_bytes});

  // With preloaded arguments the hardware skips a 256-byte prologue that is there for older firmware.
  const size_t preloaded = field(descriptor.kernarg_preload, hsa::KERNARG_PRELOAD_SPEC_LENGTH);
  const size_t first = field(descriptor.kernarg_preload, hsa::KERNARG_PRELOAD_SPEC_OFFSET);
  for (size_t i = first; i < first + preloaded; ++i) {
    std::memcpy(&user_sgprs_.emplace_back(), &arguments_.at(4 * i), 4);
  }
  entry_ = &program.at(launch.kernel->entry + (preloaded > 0 ? 256 : 0));
  user_sgprs_.resize(field(resources2_, hsa::COMPUTE_PGM_RSRC2_GFX6_GFX120_USER_SGPR_COUNT), kPoison);
}

bool Dispatch::flushes_subnormals() const {
  return field(resources1_, hsa::COMPUTE_PGM_RSRC1_FLOAT_DENORM_MODE_32) ==
         hsa::FLOAT_DENORM_MODE_FLUSH_SRC_DST;
}

Dim3 Dispatch::position(u64 workgroup) const {
  const Dim3& grid = launch.grid;
  return {static_cast<u32>(workgroup % grid[0]), static_cast<u32>(workgroup / grid[0] % grid[1]),
          static_cast<u32>(workgroup / grid[0] / grid[1])};
}

void Dispatch::start(Wave& wave, u64 workgroup) const {
  const Target& target = launch.kernel->object->target();
  wave.s.fill(kPoison);
  for (int reg = kFirstVgpr; reg < kRegisters; ++reg) {
    if (program.registers.contains(reg)) std::fill_n(wave.vgpr(reg), wave.lanes, kPoison);
  }
  wave.scratch.assign((launch.kernel->scratch_bytes + 3) / 4 * size_t{kMaxLanes}, kPoison);

  u32* sgpr = std::ranges::copy(user_sgprs_, wave.s.data()).out;
  const Dim3 id = position(workgroup);
  for (size_t axis = 0; axis < 3; ++axis) {
    const bool wanted = (resources2_ & (hsa::COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_X << axis)) != 0;
    if (wanted && target.family != Family::kRdna4) *sgpr++ = id[axis];
  }
  if ((resources2_ & hsa::COMPUTE_PGM_RSRC2_ENABLE_PRIVATE_SEGMENT) != 0) *sgpr = 0;
  if (target.family == Family::kRdna4) {
    wave.s[kTtmp + 9] = id[0];
    wave.s[kTtmp + 7] = id[1] | id[2] << 16;
    wave.s[kTtmp + 8] = wave.index << 25;
  }

  const u32 first_thread = wave.index * wave.lanes;
  const u32 axes = field(resources2_, hsa::COMPUTE_PGM_RSRC2_ENABLE_VGPR_WORKITEM_ID) + 1;
  wave.launched = low_bits(std::min<u32>(wave.lanes, launch.threads() - first_thread));
  const Dim3& block = launch.block;
  for (int lane : Lanes(wave.launched)) {
    const u32 thread = first_thread + lane;
    const Dim3 ids{thread % block[0], thread / block[0] % block[1], thread / block[0] / block[1]};
    if (target.packed_thread_ids()) {
      wave.vgpr(kFirstVgpr)[lane] = ids[0] | (axes > 1 ? ids[1] << 10 : 0) | (axes > 2 ? ids[2] << 20 : 0);
    } else {
      for (u32 axis = 0; axis < axes; ++axis)
        wave.vgpr(kFirstVgpr + static_cast<int>(axis))[lane] = ids.at(axis);
    }
  }
  wave.write(Operand::scalar(kExec, 2), wave.launched);
  wave.s[kScc] = 0;
  wave.next = entry_;
  wave.state = Wave::kRunning;
}

const Region& Dispatch::region_of(u64 address, u64 bytes) const {
  const auto after = std::ranges::upper_bound(regions_, address, {}, &Region::base);
  if (after == regions_.begin())
    fail("out of bounds: {} bytes at {:#x} lie below every allocation", bytes, address);
  const Region& region = after[-1];
  if (!region.holds(address, bytes)) {
    const bool nearer_next = after != regions_.end() &&
                             after->base - address < address - region.base - region.size &&
                             address >= region.base + region.size;
    const Region& nearest = nearer_next ? *after : region;
    fail("out of bounds: {} bytes at {:#x}, offset {} from the nearest allocation ({} bytes at {:#x})", bytes,
         address, static_cast<i64>(address - nearest.base), nearest.size, nearest.base);
  }
  return region;
}

}  // namespace fattn::sim

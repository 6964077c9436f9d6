#include "isa/target.h"

#include <string>

namespace fattn::sim {
namespace {

using enum Family;

constexpr Target kTargets[] = {
    {"gfx906", kGcn5, 0x2f, 60, 4},   {"gfx908", kCdna1, 0x30, 120, 8}, {"gfx90a", kCdna2, 0x3f, 110, 8},
    {"gfx942", kCdna3, 0x4c, 304, 4}, {"gfx950", kCdna4, 0x4f, 256, 4}, {"gfx1030", kRdna2, 0x36, 40, 4},
    {"gfx1031", kRdna2, 0x37, 20, 3}, {"gfx1032", kRdna2, 0x38, 16, 2}, {"gfx1033", kRdna2, 0x39, 4, 1},
    {"gfx1034", kRdna2, 0x3e, 8, 1},  {"gfx1035", kRdna2, 0x3d, 6, 2},  {"gfx1036", kRdna2, 0x45, 1, 1},
    {"gfx1100", kRdna3, 0x41, 48, 6}, {"gfx1101", kRdna3, 0x46, 30, 4}, {"gfx1102", kRdna3, 0x47, 16, 2},
    {"gfx1103", kRdna3, 0x44, 6, 2},  {"gfx1150", kRdna3, 0x43, 8, 2},  {"gfx1151", kRdna3, 0x4a, 20, 2},
    {"gfx1152", kRdna3, 0x55, 4, 1},  {"gfx1153", kRdna3, 0x58, 2, 1},  {"gfx1200", kRdna4, 0x48, 16, 4},
    {"gfx1201", kRdna4, 0x4e, 32, 8},
};

[[noreturn]] void unknown(std::string_view what) {
  std::string known;
  for (const Target& target : kTargets) known += fmt::format(" {}", target.processor);
  fail("{} is not simulated; these are:{}", what, known);
}

}  // namespace

const Target& find_target(std::string_view name) {
  for (const Target& target : kTargets) {
    if (target.processor == name.substr(0, name.find(':'))) return target;
  }
  unknown(fmt::format("target '{}'", name));
}

const Target& find_target(u8 elf_machine) {
  for (const Target& target : kTargets) {
    if (target.elf_machine == elf_machine) return target;
  }
  unknown(fmt::format("ELF machine {:#x}", elf_machine));
}

}  // namespace fattn::sim

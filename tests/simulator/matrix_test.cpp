// Matrix instructions against the tables of AMD's matrix instruction calculator, and the quirks that change
// results.

#include <algorithm>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "ops/numbers.h"
#include "simulator/support.h"

namespace fattn::sim {
namespace {

// Operand X's register r of lane l is in[kBase[X] + 16 * l + r]; the result's is out[16 * l + r].
const std::map<char, u32> kBase{{'A', 0}, {'B', 1024}, {'C', 2048}};

TestKernel multiply(const std::string& arch, const std::string& instruction, int factor_registers,
                    int result_registers) {
  return TestKernel(
      arch, fmt::format(R"(
      using Factor = {0}; using Sums = Vector<u32, {1}>; Sums d;
      asm volatile("{2} %0, %1, %2, %3" : "=&{3}"(d) : "v"(*(Factor*)&in[16 * thread]), "v"(*(Factor*)&in[1024 + 16 * thread]), "{3}"(*(Sums*)&in[2048 + 16 * thread]));
      *(Sums*)&out[16 * thread] = d;)",
                        factor_registers == 1 ? "u32" : fmt::format("Vector<u32, {}>", factor_registers),
                        result_registers, instruction, arch == "gfx908" ? 'a' : 'v'));
}

struct Slot {
  char matrix;
  int row, column, lane, reg, shift;
};

std::vector<Slot> read_table(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<Slot> slots;
  for (std::string line; std::getline(file, line);) {
    Slot s{};
    if (std::sscanf(line.c_str(), "%c,%d,%d,%*d,%d,%d,%d", &s.matrix, &s.row, &s.column, &s.lane, &s.reg,
                    &s.shift) == 6)
      slots.push_back(s);
  }
  return slots;
}

u32 encode(float value, const std::string& instruction, char matrix, bool fnuz) {
  if (matrix == 'C') return bits_of(value);
  if (instruction.find("bf16") != std::string::npos) return to_bf16(value);
  if (instruction.ends_with("f16")) return to_f16(value);
  return Float8{instruction.substr(instruction.size() - (matrix == 'A' ? 7 : 3), 3) == "bf8", fnuz}.encode(
      value);
}

void check_table(const std::string& arch, const std::string& instruction, const std::vector<Slot>& slots) {
  CAPTURE(arch, instruction);
  std::map<char, int> registers;
  for (const Slot& slot : slots) registers[slot.matrix] = std::max(registers[slot.matrix], slot.reg + 1);
  TestKernel kernel = multiply(arch, instruction, registers['A'], registers['D']);

  // Small integers are exact in every type, and so are their sums.
  std::minstd_rand random;
  std::map<std::tuple<char, int, int>, float> values;
  for (const Slot& s : slots) {
    if (s.matrix == 'D') continue;
    const float value =
        values.try_emplace({s.matrix, s.row, s.column}, static_cast<float>(random() % 15) - 7).first->second;
    kernel.in[kBase.at(s.matrix) + 16 * s.lane + s.reg] |=
        encode(value, instruction, s.matrix, arch == "gfx942") << s.shift;
  }
  REQUIRE(kernel.run(1, kernel.lanes()) == "");
  int right = 0;
  for (const Slot& s : slots) {
    if (s.matrix != 'D') continue;
    float sum = values.at({'C', s.row, s.column});
    for (int k = 0; values.contains({'A', s.row, k}); ++k)
      sum += values[{'A', s.row, k}] * values[{'B', k, s.column}];
    right += as_float(kernel.out[16 * s.lane + s.reg]) == sum ? 1 : 0;
  }
  CHECK(right == registers['D'] * static_cast<int>(kernel.lanes()));
}

TEST_CASE("Every matrix instruction has the calculator's layout", "[layouts]") {
  const std::map<std::string, std::string> arches{{"cdna1", "gfx908"},
                                                  {"cdna2", "gfx90a"},
                                                  {"cdna3", "gfx942"},
                                                  {"rdna3", "gfx1100"},
                                                  {"rdna4", "gfx1201"}};
  int tables = 0;
  for (const auto& file : std::filesystem::directory_iterator(
           outside_folder("FATTN_MATRIX_LAYOUTS", "a folder of layout tables"))) {
    const std::string name = file.path().stem();
    if (!arches.contains(name.substr(0, 5))) continue;
    check_table(arches.at(name.substr(0, 5)), name.substr(6), read_table(file.path()));
    ++tables;
  }
  CHECK(tables > 0);
}

float first_result(TestKernel kernel, u32 a, u32 b) {
  std::ranges::fill(kernel.in.subspan(kBase.at('A'), 1024), a);
  std::ranges::fill(kernel.in.subspan(kBase.at('B'), 1024), b);
  REQUIRE(kernel.run(1, kernel.lanes()) == "");
  return as_float(kernel.out[0]);
}

TEST_CASE("Only gfx90a flushes subnormal factors") {
  const std::string arch = GENERATE("gfx908", "gfx90a", "gfx942");
  const float smallest = arch == "gfx90a" ? 0 : 0x1p-24F;
  CHECK(first_result(multiply(arch, "v_mfma_f32_16x16x16f16", 2, 4), 0x00010001, 0x3c003c00) ==
        16 * smallest);
  const std::string dot =
      R"(asm("v_dot2_f32_f16 %0, %1, %2, 0" : "=v"(out[thread]) : "v"(in[0]), "v"(in[1024]));)";
  CHECK(first_result(TestKernel(arch, dot), 0x00010001, 0x3c003c00) == 2 * smallest);
}

TEST_CASE("gfx942's fp8 is FNUZ and the others' is OCP") {
  const std::string arch = GENERATE("gfx942", "gfx950", "gfx1201");
  const bool fnuz = arch == "gfx942";
  TestKernel kernel(arch,
                    R"(out[thread] = __builtin_bit_cast(u32, __builtin_amdgcn_cvt_f32_fp8(thread << 8, 1));
      const float x = __builtin_amdgcn_cvt_pk_f32_fp8(thread << 24, true)[1];
      out[256 + thread] = __builtin_amdgcn_cvt_pk_fp8_f32(1.0f, x * 1.01f, 7, true);
      out[512 + thread] = __builtin_bit_cast(u32, __builtin_amdgcn_cvt_f32_bf8(thread, 0));)");
  REQUIRE(kernel.run(1, 256) == "");
  const auto e4m3 = [&](int code) { return as_float(kernel.out[code]); };
  CHECK(e4m3(0x01) == (fnuz ? 0x1p-10F : 0x1p-9F));
  CHECK(e4m3(0xfe) == (fnuz ? -224 : -448));
  CHECK((fnuz ? e4m3(0x7f) == 240 && std::isnan(e4m3(0x80)) : std::isnan(e4m3(0x7f)) && e4m3(0x80) == 0));
  CHECK(as_float(kernel.out[512 + 0x7c]) == (fnuz ? 32768 : INFINITY));
  for (u32 code = 0; code < 0x7f; ++code)
    CHECK(kernel.out[256 + code] == (code << 24 | (fnuz ? 0x40 : 0x38) << 16 | 7));
}

TEST_CASE("gfx11's WMMA needs its factors in both halves of the wave") {
  TestKernel kernel = multiply("gfx1100", "v_wmma_f32_16x16x16_f16", 8, 8);
  CHECK(kernel.run(1, 32) == "");
  CHECK_THAT(kernel.run(1, 31), Catch::Matchers::ContainsSubstring("WMMA needs every lane"));
  kernel.in[kBase.at('B') + 16 * 20 + 3] = 1;
  CHECK_THAT(kernel.run(1, 32), Catch::Matchers::ContainsSubstring("differs between lanes 0-15 and 16-31"));
}

TEST_CASE("A buffer's range check drops single dwords and counts the scalar offset") {
  const std::string arch = GENERATE("gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201");
  TestKernel kernel(arch, fmt::format(R"(
      const auto buffer = [](u32* base) {{ return __builtin_amdgcn_make_buffer_rsrc(base, 0, 40, {}); }};
      *(Vector<u32, 4>*)&out[4 * thread] = __builtin_amdgcn_raw_buffer_load_b128(buffer(in), 16 * thread, 16, 0);
      __builtin_amdgcn_raw_buffer_store_b32(9, buffer(out + 100), 4 * thread + 32, 0, 0);)",
                                      find_target(arch).rdna() ? 0x31004000 : 0x20000));
  std::ranges::fill(kernel.in, 5);
  REQUIRE(kernel.run(1, 3) == "");
  CHECK(std::vector(&kernel.out[0], &kernel.out[12]) == std::vector<u32>{5, 5, 5, 5, 5, 5, 0, 0, 0, 0, 0, 0});
  CHECK(std::vector(&kernel.out[108], &kernel.out[111]) == std::vector<u32>{9, 9, kPoison});
}

}  // namespace
}  // namespace fattn::sim

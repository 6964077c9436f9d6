# fattn_simulator is the interpreter; fattn_simulator_hip puts the HIP runtime's interface in front of it.
cmake_minimum_required(VERSION 3.24)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(fattn_simulator LANGUAGES CXX)
  include(../../cmake/Compiler.cmake)
  include(../../cmake/Dependencies.cmake)
endif()

find_path(FATTN_LLVM_INCLUDE_DIR llvm/Support/AMDHSAKernelDescriptor.h HINTS /usr/lib/llvm-22/include)
find_library(FATTN_LLVM_LIBRARY LLVM-22 HINTS /usr/lib/llvm-22/lib)
if(NOT FATTN_LLVM_LIBRARY OR NOT FATTN_LLVM_INCLUDE_DIR OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(WARNING "The simulator is not built: it needs x86-64 and LLVM 22 (llvm-22-dev)")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS check/*.cpp isa/*.cpp launcher/foreign.cpp machine/*.cpp ops/*.cpp)
add_library(fattn_simulator STATIC ${sources})
target_include_directories(fattn_simulator PUBLIC .)
target_include_directories(fattn_simulator SYSTEM PRIVATE ${FATTN_LLVM_INCLUDE_DIR})
target_link_libraries(fattn_simulator PUBLIC fattn_fmt Threads::Threads PRIVATE ${FATTN_LLVM_LIBRARY})
# Lane loops must vectorise, and each operation must round exactly as written.
target_compile_options(fattn_simulator PRIVATE -march=x86-64-v3 -ftree-vectorize -ffp-contract=off -fno-math-errno
                       -fno-trapping-math -fno-strict-aliasing)

file(GLOB sources CONFIGURE_DEPENDS timing/*.cpp)
add_library(fattn_simulator_timing STATIC ${sources})
target_link_libraries(fattn_simulator_timing PUBLIC fattn_simulator)
target_compile_options(fattn_simulator_timing PRIVATE -march=x86-64-v3)

file(GLOB sources CONFIGURE_DEPENDS hip/*.cpp)
add_library(fattn_simulator_hip SHARED ${sources})
target_link_libraries(fattn_simulator_hip PRIVATE fattn_simulator_timing)
target_compile_options(fattn_simulator_hip PRIVATE -O1)
target_link_options(fattn_simulator_hip PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hip/exports.map)
set_target_properties(fattn_simulator_hip PROPERTIES OUTPUT_NAME amdhip64
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulator)
# One folder for each HIP version that it can pose as.
foreach(major 6 7)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/simulator/hip${major})
  file(CREATE_LINK ../libamdhip64.so ${PROJECT_BINARY_DIR}/simulator/hip${major}/libamdhip64.so.${major} SYMBOLIC)
  file(CREATE_LINK ../libamdhip64.so ${PROJECT_BINARY_DIR}/simulator/hip${major}/libamdhip64.so SYMBOLIC)
endforeach()

add_executable(fattn-launch launcher/main.cpp)
target_link_libraries(fattn-launch PRIVATE fattn_simulator)

if(FATTN_BUILD_TESTS)
  add_subdirectory(../../tests/simulator tests)
  add_subdirectory(timing/aiter)
endif()

cmake_minimum_required(VERSION 3.24)

file(STRINGS VERSION fattn_version LIMIT_COUNT 1)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS VERSION)
project(fattn VERSION ${fattn_version} DESCRIPTION "FlashAttention for AMD GPUs behind a C ABI" LANGUAGES C CXX)

option(FATTN_BUILD_CLI "Build the fattn command" ON)
option(FATTN_BUILD_TESTS "Build the tests and the simulator" ${PROJECT_IS_TOP_LEVEL})
set(FATTN_SANITIZE "" CACHE STRING "Value of -fsanitize=, such as address,undefined or thread")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/EmbedKernels.cmake)

# What all code that includes headers from src/ shares.
add_library(fattn_internal INTERFACE)
target_include_directories(fattn_internal INTERFACE include src)
target_link_libraries(fattn_internal INTERFACE fattn_fmt Threads::Threads ${CMAKE_DL_LIBS})

# The library less its C boundary.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/base/*.cpp src/jit/*.cpp src/plan/*.cpp src/runtime/*.cpp)
fattn_embed_kernels(embedded_kernels)
add_library(fattn_core STATIC ${core_sources} ${embedded_kernels})
add_subdirectory(src/cpu)
target_link_libraries(fattn_core PUBLIC fattn_internal fattn_cpu PRIVATE fattn_xxhash)

# The C boundary. The command links it directly, so it is one file that can be copied anywhere.
file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.cpp)
add_library(fattn_api OBJECT ${api_sources})
target_link_libraries(fattn_api PUBLIC fattn_core PRIVATE fattn_json)
target_compile_definitions(fattn_api PRIVATE FATTN_VERSION="${PROJECT_VERSION}")
set_target_properties(fattn_api PROPERTIES CXX_VISIBILITY_PRESET default)

add_library(fattn SHARED)
add_library(fattn::fattn ALIAS fattn)
target_link_libraries(fattn PRIVATE fattn_api)
target_include_directories(fattn PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# Never unloaded: captured graphs and worker threads outlive any dlclose.
target_link_options(fattn PRIVATE LINKER:-z,nodelete LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(fattn PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
include(cmake/Install.cmake)

# The float64 oracle and its harness: C ABI only, shared by the tests and `fattn selftest`.
file(GLOB harness_sources CONFIGURE_DEPENDS tests/harness/*.cpp)
add_library(fattn_harness STATIC EXCLUDE_FROM_ALL ${harness_sources})
target_include_directories(fattn_harness PUBLIC include tests)
target_link_libraries(fattn_harness PUBLIC fattn_fmt Threads::Threads)

if(FATTN_BUILD_CLI)
  add_subdirectory(tools/cli)
endif()
add_subdirectory(bindings/python)
if(FATTN_BUILD_TESTS)
  enable_testing()
  include(cmake/Tests.cmake)
  add_subdirectory(tools/simulator)
endif()

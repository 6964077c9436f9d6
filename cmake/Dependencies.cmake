# Third-party libraries: the system's copy, else the one from tools/setup, else a pinned download.
# All that the library and the command use are header-only.

include(FetchContent)
find_package(Threads REQUIRED)

if(DEFINED ENV{FATTN_TOOLCHAINS})
  set(FATTN_TOOLCHAINS $ENV{FATTN_TOOLCHAINS})
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(FATTN_TOOLCHAINS $ENV{XDG_CACHE_HOME}/fattn-tools)
else()
  set(FATTN_TOOLCHAINS $ENV{HOME}/.cache/fattn-tools)
endif()
list(APPEND CMAKE_PREFIX_PATH ${FATTN_TOOLCHAINS}/xsimd ${FATTN_TOOLCHAINS}/catch2)

# Defines the interface target `target` for the library that has `header`.
function(fattn_header_library target header repository tag include_folder)
  find_path(${target}_INCLUDE_DIR ${header} NO_CMAKE_FIND_ROOT_PATH)
  set(include_dir ${${target}_INCLUDE_DIR})
  if(NOT include_dir)
    # SOURCE_SUBDIR names no CMake project, so the download is unpacked and nothing of it is built or installed.
    FetchContent_Declare(${target} URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz
                         SOURCE_SUBDIR headers-only DOWNLOAD_EXTRACT_TIMESTAMP OFF)
    FetchContent_MakeAvailable(${target})
    set(include_dir ${${target}_SOURCE_DIR}/${include_folder})
    set(${target}_DOWNLOAD ${${target}_SOURCE_DIR} PARENT_SCOPE)
  endif()
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${include_dir})
endfunction()

fattn_header_library(fattn_fmt fmt/format.h fmtlib/fmt 11.2.0 include)
fattn_header_library(fattn_xxhash xxhash.h Cyan4973/xxHash v0.8.3 .)
# This header came with xsimd 14, so an older copy is passed over.
fattn_header_library(fattn_xsimd xsimd/arch/xsimd_common.hpp xtensor-stack/xsimd 14.2.0 include)
fattn_header_library(fattn_json nlohmann/json.hpp nlohmann/json v3.12.0 include)
if(FATTN_BUILD_CLI)
  fattn_header_library(fattn_cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.5.0 include)
endif()

# Header-only fmt costs every file 3 s of compile time. Debian 12 and Ubuntu 24.04 ship version 9 with no
# static library, so its engine is compiled once here, as is that of a download.
if(fattn_fmt_INCLUDE_DIR)
  file(STRINGS ${fattn_fmt_INCLUDE_DIR}/fmt/core.h fmt_is_9 REGEX "define FMT_VERSION 901")
endif()
if(fattn_fmt_DOWNLOAD)
  add_library(fattn_fmt_engine STATIC ${fattn_fmt_DOWNLOAD}/src/format.cc)
  target_include_directories(fattn_fmt_engine SYSTEM PRIVATE ${fattn_fmt_DOWNLOAD}/include)
  target_link_libraries(fattn_fmt INTERFACE fattn_fmt_engine)
elseif(fmt_is_9)
  add_library(fattn_fmt_engine STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt_engine.cpp)
  target_include_directories(fattn_fmt_engine SYSTEM PRIVATE ${fattn_fmt_INCLUDE_DIR})
  target_link_libraries(fattn_fmt INTERFACE fattn_fmt_engine)
else()
  target_compile_definitions(fattn_fmt INTERFACE FMT_HEADER_ONLY)
endif()

# fattn_tests (tests/*.cpp) sees only the C ABI. fattn_host_tests (tests/host) sees the internals.

FetchContent_Declare(Catch2 URL https://github.com/catchorg/Catch2/archive/refs/tags/v3.8.1.tar.gz
                     DOWNLOAD_EXTRACT_TIMESTAMP OFF FIND_PACKAGE_ARGS 3 GLOBAL)
FetchContent_MakeAvailable(Catch2)

# Test bodies are mostly macros and run once: optimising them costs more than it saves.
function(fattn_add_tests name pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -O0)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE Catch2::Catch2WithMain fattn_fmt Threads::Threads ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

fattn_add_tests(fattn_tests tests/*.cpp fattn_harness fattn)
if(FATTN_BUILD_CLI)
  fattn_add_tests(fattn_host_tests tests/host/*.cpp fattn_commands fattn_api)
  # These link only with Clang; tools/check.d/full/asan.sh builds them.
  foreach(name abi cache_entry manifest)
    add_executable(fuzz_${name} EXCLUDE_FROM_ALL tests/fuzz/${name}.cpp)
    target_link_libraries(fuzz_${name} PRIVATE fattn_commands fattn_api)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()

add_executable(fattn_execute_time EXCLUDE_FROM_ALL tools/bench/execute.cpp)
target_link_libraries(fattn_execute_time PRIVATE fattn_harness fattn_api)

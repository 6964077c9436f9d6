# fattn_tests (tests/*.cpp) sees only the C ABI. fattn_unit_tests (tests/unit/*.cpp) sees the internals.

FetchContent_Declare(Catch2 URL https://github.com/catchorg/Catch2/archive/refs/tags/v3.8.1.tar.gz
                     DOWNLOAD_EXTRACT_TIMESTAMP OFF FIND_PACKAGE_ARGS 3 GLOBAL)
FetchContent_MakeAvailable(Catch2)

# Test bodies are mostly macros and run once: optimising them costs more than it saves.
function(fattn_add_tests name pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  if(sources)
    add_executable(${name} ${sources})
    target_compile_options(${name} PRIVATE -O0)
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name} PRIVATE Catch2::Catch2WithMain fattn_fmt Threads::Threads ${ARGN})
    add_test(NAME ${name} COMMAND ${name})
  endif()
endfunction()

fattn_add_tests(fattn_tests tests/*.cpp $<TARGET_NAME_IF_EXISTS:fattn_harness> fattn)
fattn_add_tests(fattn_unit_tests tests/unit/*.cpp fattn_core fattn_json)

file(GLOB cli_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/main.cpp$")
add_library(fattn_commands STATIC ${cli_sources})
target_include_directories(fattn_commands PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(fattn_commands PUBLIC fattn_harness fattn_api fattn_json)

add_executable(fattn_cli main.cpp)
target_link_libraries(fattn_cli PRIVATE fattn_commands fattn_api fattn_cli11)
set_target_properties(fattn_cli PROPERTIES OUTPUT_NAME fattn)
# Ninja reads the name `fattn` as this file, so asking for it must build the library too.
add_dependencies(fattn_cli fattn)
install(TARGETS fattn_cli)

# Nothing here is hot, and optimising the JSON and option parsers would double the time of a source install.
target_compile_options(fattn_commands PRIVATE -O0)
target_compile_options(fattn_cli PRIVATE -O0)

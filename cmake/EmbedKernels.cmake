# Sets `output` to a generated source that defines jit/embedded.h's table of every file in src/kernels.
# The assembler reads the files itself, so editing a kernel rebuilds one object in a few milliseconds.
function(fattn_embed_kernels output)
  file(GLOB_RECURSE paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernels/*)
  set(index 0)
  foreach(path IN LISTS paths)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/src ${path})
    string(APPEND definitions "EMBED(embedded_text_${index}, \"${path}\")\n")
    string(APPEND rows "    {\"${name}\", embedded_text_${index}},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/embedded_kernels.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "jit/embedded.h"

#define EMBED(symbol, path)                                                                \
  asm(".pushsection .rodata\n" #symbol ":\n.incbin \"" path "\"\n.byte 0\n.popsection\n"); \
  extern "C" __attribute__((visibility("hidden"))) const char symbol[];

@definitions@
const fattn::EmbeddedFile fattn::kEmbeddedFiles[] = {
@rows@    {nullptr, nullptr}};
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}")
  set(${output} ${source} PARENT_SCOPE)
endfunction()

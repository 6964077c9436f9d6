file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fattn_cpu STATIC ${sources})
target_link_libraries(fattn_cpu PUBLIC fattn_internal PRIVATE fattn_xsimd)

# Compiles simd/*.cpp for one instruction set. The linker keeps one copy of an inline function, whichever set it
# was compiled for, so each set has namespaces of its own and is optimised in every build type.
function(fattn_add_instruction_set name enumerator)
  file(GLOB simd_sources CONFIGURE_DEPENDS simd/*.cpp)
  add_library(fattn_cpu_${name} OBJECT ${simd_sources})
  target_link_libraries(fattn_cpu_${name} PRIVATE fattn_internal fattn_xsimd)
  target_compile_definitions(fattn_cpu_${name} PRIVATE FATTN_ISA=${enumerator} FATTN_ISA_NAMESPACE=${name}
                             xsimd=xsimd_${name})
  target_compile_options(fattn_cpu_${name} PRIVATE -O2 -ftree-vectorize -fno-math-errno -fno-trapping-math ${ARGN}
                         "$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic;-fno-tree-loop-distribute-patterns>")
  target_sources(fattn_cpu PRIVATE $<TARGET_OBJECTS:fattn_cpu_${name}>)
endfunction()

fattn_add_instruction_set(baseline kBaseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  fattn_add_instruction_set(avx2 kAvx2 -mavx2 -mfma -mf16c)
  # GCC 12 warns about the undefined operands in its own AVX-512 intrinsics.
  fattn_add_instruction_set(avx512 kAvx512 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c
                            $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

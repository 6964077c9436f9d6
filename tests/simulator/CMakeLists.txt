add_library(fattn_simulator_aiter STATIC aiter.cpp reference.cpp)
target_include_directories(fattn_simulator_aiter PUBLIC ..)
target_link_libraries(fattn_simulator_aiter PUBLIC fattn_simulator)

fattn_add_tests(fattn_simulator_tests *_test.cpp fattn_simulator_aiter fattn_simulator_hip fattn_simulator_timing
                fattn_core)
target_sources(fattn_simulator_tests PRIVATE support.cpp)
target_compile_options(fattn_simulator_tests PRIVATE -march=x86-64-v3)

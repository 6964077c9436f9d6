add_library(fattn_simulator_aiter STATIC aiter.cpp reference.cpp)
target_include_directories(fattn_simulator_aiter PUBLIC ..)
target_link_libraries(fattn_simulator_aiter PUBLIC fattn_simulator)

fattn_add_tests(fattn_simulator_tests *_test.cpp fattn_simulator_aiter)

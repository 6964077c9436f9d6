add_executable(fattn-model-aiter calibration.cpp calls.cpp main.cpp)
target_link_libraries(fattn-model-aiter PRIVATE fattn_simulator_timing fattn_simulator_aiter fattn_cli11)
target_compile_options(fattn-model-aiter PRIVATE -O0)

# A project of its own, built against an installed libfattn.
cmake_minimum_required(VERSION 3.16)
project(engine LANGUAGES C)

find_package(fattn REQUIRED)
add_executable(engine engine.c)
target_link_libraries(engine PRIVATE fattn::fattn m)

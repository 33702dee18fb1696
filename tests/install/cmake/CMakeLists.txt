# A user's project, with a C and a C++ program.
cmake_minimum_required(VERSION 3.16)
project(consumer C CXX)

find_package(collshim REQUIRED)

add_executable(c-program ../../../examples/all_reduce.c)
target_link_libraries(c-program PRIVATE collshim::collshim)

add_executable(cxx-program ../../release/consumer.cpp)
target_link_libraries(cxx-program PRIVATE collshim::collshim)

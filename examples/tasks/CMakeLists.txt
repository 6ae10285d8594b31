cmake_minimum_required(VERSION 3.21)
project(heat LANGUAGES CXX)

find_package(uncuda REQUIRED)
add_executable(heat heat.cpp)
target_link_libraries(heat PRIVATE uncuda::tasks)

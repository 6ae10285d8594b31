cmake_minimum_required(VERSION 3.21)
project(list_devices LANGUAGES CXX)

find_package(uncuda REQUIRED)
add_executable(list_devices list_devices.cpp)
target_link_libraries(list_devices PRIVATE uncuda::probe)

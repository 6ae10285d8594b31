cmake_minimum_required(VERSION 3.21)
project(task_benchmark LANGUAGES CXX)

find_package(uncuda REQUIRED)
find_package(OpenMP REQUIRED)
find_package(TBB REQUIRED)
find_path(taskflow_include taskflow/taskflow.hpp REQUIRED)

add_executable(task_benchmark peers.cpp)
target_include_directories(task_benchmark SYSTEM PRIVATE ${taskflow_include})
target_compile_options(task_benchmark PRIVATE -O2)
target_link_libraries(task_benchmark PRIVATE uncuda::tasks OpenMP::OpenMP_CXX TBB::tbb)

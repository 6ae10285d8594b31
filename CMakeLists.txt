cmake_minimum_required(VERSION 3.21)
project(uncuda LANGUAGES CXX)

option(UNCUDA_BUILD_PYTHON "Build the Python extension module" ON)
option(UNCUDA_BUILD_TESTS "Build the C++ tests (needs doctest)" OFF)
set(UNCUDA_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(cmake/platforms.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Each target is one translation unit, since most of a file's time goes on the same headers.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each target as one unit")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(MSVC)
  set(UNCUDA_WARNINGS /W3)
  set(UNCUDA_UNOPTIMISED /Od)
  add_compile_options(/utf-8 /bigobj /permissive- /Zc:__cplusplus
    $<$<CXX_COMPILER_ID:MSVC>:/Zc:preprocessor>)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
else()
  # GCC takes the files of a unit for headers, and so warns of their private types.
  set(UNCUDA_WARNINGS -Wall -Wextra $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  set(UNCUDA_UNOPTIMISED -O0)
endif()
if(WIN32)
  add_compile_definitions(NOMINMAX=1 WIN32_LEAN_AND_MEAN)
  set(CMAKE_WINDOWS_EXPORT_ALL_SYMBOLS ON)
endif()
if(MINGW)
  add_compile_options(-Wa,-mbig-obj)
  # Users do not have MinGW's own DLLs.
  add_link_options(-static)
endif()

if(UNCUDA_SANITIZE)
  add_compile_options(-fsanitize=${UNCUDA_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${UNCUDA_SANITIZE})
endif()

# In a wheel, the C++ libraries' installation prefix is the package's folder.
if(SKBUILD)
  set(UNCUDA_PREFIX uncuda/)
endif()
set(UNCUDA_ORIGIN $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)

add_subdirectory(src)

install(DIRECTORY include/ DESTINATION ${UNCUDA_PREFIX}include)
install(FILES cmake/uncuda-config.cmake DESTINATION ${UNCUDA_PREFIX}lib/cmake/uncuda)
install(EXPORT uncuda FILE uncuda-targets.cmake NAMESPACE uncuda::
  DESTINATION ${UNCUDA_PREFIX}lib/cmake/uncuda)

if(UNCUDA_BUILD_PYTHON)
  add_subdirectory(src/bindings)
  install(FILES python/uncuda.pth python/_uncuda_hooks.py python/_uncuda_startup.py
    python/_uncuda_pytest.py DESTINATION .)
endif()

if(UNCUDA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()

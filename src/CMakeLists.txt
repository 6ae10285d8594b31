uncuda_sources(mapped_file_sources platform/mapped_file_*.cpp)
add_library(uncuda_mapped_file STATIC ${mapped_file_sources})
target_include_directories(uncuda_mapped_file PUBLIC .)
target_compile_options(uncuda_mapped_file PRIVATE ${UNCUDA_WARNINGS})
set_target_properties(uncuda_mapped_file PROPERTIES CXX_VISIBILITY_PRESET hidden)

add_subdirectory(probe)
add_subdirectory(redirect)
add_subdirectory(report)
add_subdirectory(kernels)
if(WIN32)
  add_executable(nvidia-smi smi/main_windows.cpp)
  target_compile_options(nvidia-smi PRIVATE ${UNCUDA_WARNINGS})
  if(UNCUDA_BUILD_PYTHON)
    uncuda_install_part(nvidia-smi DESTINATION uncuda/_backends/bin)
  endif()
  return()
endif()
add_subdirectory(tasks)

# These are shipped as source, and compiled against the user's torch on first use.
if(UNCUDA_BUILD_PYTHON)
  install(DIRECTORY half sim DESTINATION uncuda/src)
endif()

if(UNCUDA_BUILD_TESTS)
  uncuda_sources(host_room sim/host_room_*.cpp)
  add_library(uncuda_allocator_model STATIC ${host_room}
    sim/allocator_config.cpp sim/allocator_model.cpp sim/block_cache.cpp sim/host_watch.cpp
    sim/memory_history.cpp sim/memory_stats.cpp)
  target_include_directories(uncuda_allocator_model PUBLIC .)
  target_compile_options(uncuda_allocator_model PRIVATE ${UNCUDA_WARNINGS})
endif()

# Never built here: it gives clang-tidy and editors the flags.
if(UNCUDA_TORCH_INCLUDE)
  foreach(part half sim)
    uncuda_sources(sources ${part}/*.cpp)
    add_library(uncuda_${part} OBJECT EXCLUDE_FROM_ALL ${sources})
    target_include_directories(uncuda_${part} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
    target_include_directories(uncuda_${part} SYSTEM PRIVATE
      ${UNCUDA_TORCH_INCLUDE} ${UNCUDA_TORCH_INCLUDE}/torch/csrc/api/include)
    target_compile_definitions(uncuda_${part} PRIVATE AT_PER_OPERATOR_HEADERS)
    target_compile_options(uncuda_${part} PRIVATE ${UNCUDA_WARNINGS})
  endforeach()
endif()

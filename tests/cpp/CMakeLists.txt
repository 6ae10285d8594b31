find_path(DOCTEST_INCLUDE doctest/doctest.h REQUIRED)
find_package(Threads REQUIRED)

# Only the tests themselves make a unit.
set(CMAKE_UNITY_BUILD OFF)

# One caller bound lazily, and one whose linkage table is read-only.
add_library(callee SHARED stand_ins/callee.cpp)
foreach(binding lazy now)
  add_library(caller_${binding} SHARED stand_ins/caller.cpp)
  target_compile_definitions(caller_${binding} PRIVATE CALLER=call_${binding})
  target_link_libraries(caller_${binding} PRIVATE callee)
  target_link_options(caller_${binding} PRIVATE LINKER:-z,relro,-z,${binding})
endforeach()

file(GLOB tests CONFIGURE_DEPENDS *_tests.cpp)
set(libraries uncuda_allocator_model uncuda_redirect uncuda_report uncuda::tasks uncuda_kernels)
# These parts have no threads, and are slow to compile.
if(UNCUDA_SANITIZE STREQUAL thread)
  list(FILTER tests EXCLUDE REGEX "/(cpuinfo|lowering|mpi|translator|triton)_tests")
else()
  # Of the doctor, only the part that these tests run.
  set(mpi_sources json mpi/awareness mpi/identity mpi/locate mpi/mpi mpi/ranks)
  list(TRANSFORM mpi_sources REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/probe/\\0.cpp")
  list(APPEND tests ${mpi_sources})
  list(APPEND libraries uncuda_translator uncuda_triton uncuda_lowering uncuda_probe_system)
  find_library(LLVM_LIBRARY NAMES LLVM-19 LLVM REQUIRED)
  # Its names clash with the engine's.
  set_source_files_properties(lowering_tests.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS LLVM_LIBRARY="${LLVM_LIBRARY}")
endif()
add_executable(unit_tests main.cpp ${tests})
target_include_directories(unit_tests SYSTEM PRIVATE ${DOCTEST_INCLUDE}
  $<TARGET_PROPERTY:uncuda_probe,INTERFACE_SYSTEM_INCLUDE_DIRECTORIES>)
target_compile_options(unit_tests PRIVATE ${UNCUDA_WARNINGS})
target_link_libraries(unit_tests PRIVATE ${libraries} caller_lazy caller_now Threads::Threads)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_test(NAME unit_tests COMMAND unit_tests)

if(TARGET uncuda_cpu_runtime)
  add_library(task_scenes MODULE ../python/tasks/task_sources/scenes.cpp)
  target_include_directories(task_scenes PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(task_scenes PRIVATE ${UNCUDA_WARNINGS})
  add_dependencies(unit_tests task_scenes uncuda_cpu_runtime)
  target_compile_definitions(unit_tests PRIVATE TASK_SCENES="$<TARGET_FILE:task_scenes>")
endif()

# Never built here: it gives clang-tidy the flags for sources that others compile.
file(GLOB_RECURSE others ../stand_ins/*.cpp ../fuzz/*.cpp ../python/tasks/task_sources/vendor_runtime.cpp
  ${PROJECT_SOURCE_DIR}/examples/*.cpp)
list(FILTER others EXCLUDE REGEX /stand_ins/built_in/)
add_library(compiled_elsewhere OBJECT EXCLUDE_FROM_ALL ${others})
target_include_directories(compiled_elsewhere PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
if(UNCUDA_TORCH_INCLUDE)
  file(GLOB sources ../stand_ins/built_in/native/*.cpp)
  add_library(built_in_devices OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(built_in_devices SYSTEM PRIVATE ${UNCUDA_TORCH_INCLUDE})
  target_compile_definitions(built_in_devices PRIVATE AT_PER_OPERATOR_HEADERS)
  target_compile_options(built_in_devices PRIVATE ${UNCUDA_WARNINGS})
  set_target_properties(built_in_devices PROPERTIES UNITY_BUILD ON)
endif()

# From Python 3.12, the modules keep to the stable ABI.
find_package(Python 3.10 REQUIRED
  COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT SKBUILD AND NOT nanobind_ROOT)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE STABLE_ABI NB_SUPPRESS_WARNINGS
  caller.cpp cpython.cpp cuda_arrays.cpp device_object.cpp frames.cpp generator_object.cpp
  lines.cpp module.cpp origins.cpp redirect.cpp report.cpp route.cpp search.cpp tensor_object.cpp
  trace.cpp)
target_compile_options(_core PRIVATE ${UNCUDA_WARNINGS})
target_link_libraries(_core PRIVATE uncuda_redirect uncuda_report)
install(TARGETS _core LIBRARY DESTINATION uncuda)

file(GLOB probe_bindings CONFIGURE_DEPENDS probe/*.cpp)
nanobind_add_module(_probe NOMINSIZE STABLE_ABI NB_SUPPRESS_WARNINGS ${probe_bindings})
target_include_directories(_probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(_probe PRIVATE ${UNCUDA_WARNINGS} ${UNCUDA_UNOPTIMISED})
target_link_libraries(_probe PRIVATE uncuda_probe_internals)
set_target_properties(_probe PROPERTIES INSTALL_RPATH ${UNCUDA_ORIGIN}/lib)
uncuda_install_part(_probe LIBRARY DESTINATION uncuda)

nanobind_add_module(_kernels STABLE_ABI NB_SUPPRESS_WARNINGS kernels.cpp)
target_compile_options(_kernels PRIVATE ${UNCUDA_WARNINGS})
target_link_libraries(_kernels PRIVATE uncuda_translator uncuda_triton)
uncuda_install_part(_kernels LIBRARY DESTINATION uncuda)

if(WIN32)
  return()
endif()

file(GLOB task_bindings CONFIGURE_DEPENDS tasks/*.cpp)
nanobind_add_module(_tasks STABLE_ABI NB_SUPPRESS_WARNINGS ${task_bindings})
target_include_directories(_tasks PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(_tasks PRIVATE ${UNCUDA_WARNINGS})
target_link_libraries(_tasks PRIVATE uncuda::tasks)
set_target_properties(_tasks PROPERTIES INSTALL_RPATH ${UNCUDA_ORIGIN}/lib)
uncuda_install_part(_tasks LIBRARY DESTINATION uncuda)

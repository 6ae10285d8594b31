find_package(Threads REQUIRED)

# cpu_runtime/ is a library of its own, which a ChipWorker loads.
uncuda_sources(sources *.cpp)
list(FILTER sources EXCLUDE REGEX "/cpu_runtime/")
add_library(uncuda_tasks SHARED ${sources})
target_include_directories(uncuda_tasks PRIVATE ${PROJECT_SOURCE_DIR}/src PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${UNCUDA_PREFIX}include>)
# Otherwise no function of a shared library could be inlined into another.
target_compile_options(uncuda_tasks PRIVATE ${UNCUDA_WARNINGS}
  $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
target_compile_features(uncuda_tasks PUBLIC cxx_std_20)
set(cpu_runtime_file ${CMAKE_SHARED_MODULE_PREFIX}uncuda_cpu_runtime${CMAKE_SHARED_MODULE_SUFFIX})
target_compile_definitions(uncuda_tasks PRIVATE UNCUDA_CPU_RUNTIME="${cpu_runtime_file}")
target_link_libraries(uncuda_tasks PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(uncuda_tasks PROPERTIES EXPORT_NAME tasks)
add_library(uncuda::tasks ALIAS uncuda_tasks)
uncuda_install_part(uncuda_tasks EXPORT uncuda DESTINATION ${UNCUDA_PREFIX}lib)

uncuda_sources(cpu_runtime cpu_runtime/*.cpp)
add_library(uncuda_cpu_runtime MODULE ${cpu_runtime})
target_include_directories(uncuda_cpu_runtime PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(uncuda_cpu_runtime PRIVATE ${UNCUDA_WARNINGS})
target_link_libraries(uncuda_cpu_runtime PRIVATE uncuda_tasks Threads::Threads ${CMAKE_DL_LIBS})
# It is never unloaded, because the binaries that it has loaded point into it. macOS never unloads a
# library that has thread-local variables.
if(NOT APPLE)
  target_link_options(uncuda_cpu_runtime PRIVATE LINKER:-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cpu_runtime/exports.map)
endif()
set_target_properties(uncuda_cpu_runtime PROPERTIES
  CXX_VISIBILITY_PRESET hidden INSTALL_RPATH ${UNCUDA_ORIGIN})
uncuda_install_part(uncuda_cpu_runtime DESTINATION ${UNCUDA_PREFIX}lib)

find_package(Threads REQUIRED)

# cpu_runtime/ is a library of its own, which a ChipWorker loads.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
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
install(TARGETS uncuda_tasks EXPORT uncuda DESTINATION ${UNCUDA_PREFIX}lib)

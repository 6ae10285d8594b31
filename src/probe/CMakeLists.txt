# pip's builds get the headers as a Python package; others may also use the system's.
find_package(Python QUIET COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import nlohmann_json; print(nlohmann_json.__path__[0])"
  OUTPUT_VARIABLE json_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(json_include nlohmann/json.hpp HINTS ${json_package}/include NO_CACHE REQUIRED)

# A file named *_probe.cpp runs only in the child, and one named *_api.cpp on both sides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(child_sources ${sources})
set(common_sources ${sources})
list(FILTER child_sources INCLUDE REGEX "(/child/[a-z_]+|_probe)\\.cpp$")
list(FILTER common_sources INCLUDE REGEX "(/library|_api)\\.cpp$")
list(REMOVE_ITEM sources ${child_sources} ${common_sources})

add_library(uncuda_probe_common OBJECT ${common_sources})
add_library(uncuda_probe SHARED ${sources} $<TARGET_OBJECTS:uncuda_probe_common>)
add_executable(uncuda-probe ${child_sources} $<TARGET_OBJECTS:uncuda_probe_common>)
foreach(target uncuda_probe_common uncuda_probe uncuda-probe)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # Probes spend their time waiting, and optimising would double the time to install.
  target_compile_options(${target} PRIVATE ${UNCUDA_WARNINGS} -O0)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endforeach()
target_include_directories(uncuda_probe PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${UNCUDA_PREFIX}include>)
target_include_directories(uncuda_probe SYSTEM PUBLIC $<BUILD_INTERFACE:${json_include}>)
target_compile_features(uncuda_probe PUBLIC cxx_std_20)
set_target_properties(uncuda_probe PROPERTIES EXPORT_NAME probe)
# These name their rows alike, and are quick to compile.
file(GLOB tables errors/*_codes.cpp)
set_source_files_properties(${tables} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_library(uncuda::probe ALIAS uncuda_probe)
add_dependencies(uncuda_probe uncuda-probe)

install(TARGETS uncuda_probe EXPORT uncuda DESTINATION ${UNCUDA_PREFIX}lib)
install(TARGETS uncuda-probe DESTINATION ${UNCUDA_PREFIX}lib)

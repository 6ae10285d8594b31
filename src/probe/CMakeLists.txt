# pip's builds get the headers as a Python package; others may also use the system's.
find_package(Python QUIET COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import nlohmann_json; print(nlohmann_json.__path__[0])"
  OUTPUT_VARIABLE json_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(json_include nlohmann/json.hpp HINTS ${json_package}/include NO_CACHE REQUIRED)

find_package(Threads REQUIRED)

# A file named *_probe.cpp runs only in the child, and one named *_api.cpp on both sides.
uncuda_sources(parent_sources *.cpp)
function(take_sources result pattern)
  set(taken ${parent_sources})
  list(FILTER taken INCLUDE REGEX ${pattern})
  list(REMOVE_ITEM parent_sources ${taken})
  set(${result} ${taken} PARENT_SCOPE)
  set(parent_sources ${parent_sources} PARENT_SCOPE)
endfunction()
# The system's headers, and their macros, stay in a unit of their own.
take_sources(system_sources "/probe/(platform/[a-z_]+|library)\\.cpp$")
take_sources(child_sources "/probe/child/[a-z_]+\\.cpp$|_probe(_[a-z]+)?\\.cpp$")
take_sources(program_sources "/probe/program/[a-z_]+\\.cpp$")
take_sources(common_sources "_api\\.cpp$")
# These name their rows alike, and are quick to compile.
file(GLOB tables errors/*_codes.cpp)
set_source_files_properties(${tables} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(uncuda_probe_settings INTERFACE)
target_include_directories(uncuda_probe_settings INTERFACE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_include_directories(uncuda_probe_settings SYSTEM INTERFACE ${json_include})
# Probes spend their time waiting, and optimising would double the time to install.
target_compile_options(uncuda_probe_settings INTERFACE ${UNCUDA_WARNINGS} ${UNCUDA_UNOPTIMISED})
if(MINGW)
  # Its linker takes longer over the many functions that were not inlined than optimising does.
  target_compile_options(uncuda_probe_settings INTERFACE -O1)
endif()
target_link_libraries(uncuda_probe_settings INTERFACE
  Threads::Threads ${CMAKE_DL_LIBS} "$<$<PLATFORM_ID:Windows>:advapi32;setupapi>")

# Compiles each part as PREFIX_PART, and sets `objects` to them all.
function(add_parts prefix)
  set(objects "")
  foreach(part ${ARGN})
    add_library(${prefix}_${part} OBJECT ${${part}_sources})
    target_link_libraries(${prefix}_${part} PRIVATE uncuda_probe_settings)
    list(APPEND objects $<TARGET_OBJECTS:${prefix}_${part}>)
  endforeach()
  set(objects ${objects} PARENT_SCOPE)
endfunction()

add_parts(uncuda_probe system common parent)
set(library_objects ${objects})
add_library(uncuda_probe SHARED ${library_objects})
target_link_libraries(uncuda_probe PRIVATE $<BUILD_INTERFACE:uncuda_probe_settings>)
target_include_directories(uncuda_probe PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${UNCUDA_PREFIX}include>)
target_include_directories(uncuda_probe SYSTEM PUBLIC $<BUILD_INTERFACE:${json_include}>)
target_compile_features(uncuda_probe PUBLIC cxx_std_20)
# On Windows it exports only what its header marks.
set_target_properties(uncuda_probe PROPERTIES EXPORT_NAME probe WINDOWS_EXPORT_ALL_SYMBOLS OFF)
add_library(uncuda::probe ALIAS uncuda_probe)

# For Python's module. A DLL has no run path, so on Windows the module holds the code itself.
add_library(uncuda_probe_internals INTERFACE)
target_link_libraries(uncuda_probe_internals INTERFACE uncuda_probe_settings)
if(WIN32)
  target_compile_definitions(uncuda_probe_parent PRIVATE UNCUDA_PROBE_EXPORTS)
  target_sources(uncuda_probe_internals INTERFACE ${library_objects})
else()
  target_link_libraries(uncuda_probe_internals INTERFACE uncuda_probe)
endif()

# The program is one file that can be copied alone. With MSVC that takes another C++ runtime
# than Python's, and so objects of its own.
if(MSVC)
  set(CMAKE_MSVC_RUNTIME_LIBRARY "MultiThreaded$<$<CONFIG:Debug>:Debug>")
  add_parts(uncuda_doctor system common parent)
  set(library_objects ${objects})
endif()
add_parts(uncuda_doctor child)
add_executable(uncuda-doctor ${program_sources} ${objects} ${library_objects})
target_link_libraries(uncuda-doctor PRIVATE uncuda_probe_settings)
if(MINGW)
  target_link_options(uncuda-doctor PRIVATE -municode)
endif()
add_dependencies(uncuda_probe uncuda-doctor)

uncuda_install_part(uncuda_probe EXPORT uncuda DESTINATION ${UNCUDA_PREFIX}lib)
uncuda_install_part(uncuda-doctor DESTINATION ${UNCUDA_PREFIX}lib)

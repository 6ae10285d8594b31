function(uncuda_kernel_options)
  foreach(target ${ARGN})
    target_include_directories(${target} PUBLIC
      ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
    target_compile_options(${target} PRIVATE ${UNCUDA_WARNINGS})
    # GCC 12 sees overlaps in std::string that are not there.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  endforeach()
endfunction()

file(GLOB triton_sources CONFIGURE_DEPENDS triton/*.cpp)
add_library(uncuda_triton STATIC ${triton_sources})
# It takes a hundredth of the time that the compiler after it does.
target_compile_options(uncuda_triton PRIVATE ${UNCUDA_UNOPTIMISED})

file(GLOB translator_sources CONFIGURE_DEPENDS translator/*.cpp)
add_library(uncuda_translator STATIC ${translator_sources})

uncuda_kernel_options(uncuda_triton uncuda_translator)
# Windows runs no kernels, but `uncuda check` reads them there too.
if(WIN32)
  return()
endif()

# macOS hides makecontext and lgamma_r, and advises against the first without offering another.
if(APPLE)
  add_compile_definitions(_XOPEN_SOURCE=700 _DARWIN_C_SOURCE _REENTRANT)
  add_compile_options(-Wno-deprecated-declarations)
endif()

# What users' kernels link against.
uncuda_sources(engine_sources engine/*.cpp)
add_library(uncuda_kernels SHARED ${engine_sources})
target_link_libraries(uncuda_kernels PRIVATE uncuda::tasks ${CMAKE_DL_LIBS})
# Fortified, longjmp refuses to leave a fiber's stack.
target_compile_options(uncuda_kernels PRIVATE -U_FORTIFY_SOURCE)
# Its functions may then be inlined into each other, which speeds up every wait.
target_compile_options(uncuda_kernels PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
# Signal handlers point into it, so it is never unloaded.
target_link_options(uncuda_kernels PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)
set_target_properties(uncuda_kernels PROPERTIES INSTALL_RPATH ${UNCUDA_ORIGIN})
# A program that g++ links with the toolkit's -lcudart then records the whole path, and needs no rpath.
# The C++ tests would record a relative one.
if(NOT UNCUDA_BUILD_TESTS AND NOT APPLE)
  set_target_properties(uncuda_kernels PROPERTIES NO_SONAME ON)
endif()
uncuda_install_part(uncuda_kernels DESTINATION ${UNCUDA_PREFIX}lib)

# CUDA's runtime calls. They keep books, so more optimisation would only slow the build.
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(uncuda_runtime_calls OBJECT ${runtime_sources})
target_compile_options(uncuda_runtime_calls PRIVATE -O1)
target_link_libraries(uncuda_kernels PRIVATE uncuda_runtime_calls)

# cuBLAS, cuRAND and textures. They are a unit of their own, and part of the same library.
file(GLOB library_sources CONFIGURE_DEPENDS libraries/*.cpp)
add_library(uncuda_cuda_libraries OBJECT ${library_sources})
target_link_libraries(uncuda_kernels PRIVATE uncuda_cuda_libraries)

# `--strict` and `--sanitize`. The virtual GPU finds them here too.
file(GLOB check_sources CONFIGURE_DEPENDS ../checks/*.cpp)
add_library(uncuda_checks OBJECT ${check_sources})
target_link_libraries(uncuda_kernels PRIVATE uncuda_checks)

# What Triton's kernels call.
file(GLOB tile_sources CONFIGURE_DEPENDS tiles/*.cpp)
add_library(uncuda_tiles OBJECT ${tile_sources})
target_compile_options(uncuda_tiles PRIVATE -ffp-contract=fast)
target_link_libraries(uncuda_kernels PRIVATE uncuda_tiles)

file(GLOB lowering_sources CONFIGURE_DEPENDS lowering/*.cpp)
list(FILTER lowering_sources EXCLUDE REGEX /main.cpp$)
add_library(uncuda_lowering STATIC ${lowering_sources})
# It spends its time in LLVM, and optimising would double the time to compile it.
target_compile_options(uncuda_lowering PRIVATE -O0)
target_link_libraries(uncuda_lowering PUBLIC ${CMAKE_DL_LIBS})
add_executable(uncuda-lower lowering/main.cpp)
target_link_libraries(uncuda-lower PRIVATE uncuda_lowering)
uncuda_install_part(uncuda-lower DESTINATION ${UNCUDA_PREFIX}lib)

uncuda_kernel_options(uncuda_kernels uncuda_runtime_calls uncuda_cuda_libraries uncuda_checks
  uncuda_tiles uncuda_lowering uncuda-lower)

# What users' kernels link against.
file(GLOB engine_sources CONFIGURE_DEPENDS engine/*.cpp)
add_library(uncuda_kernels SHARED ${engine_sources})
target_link_libraries(uncuda_kernels PRIVATE uncuda::tasks ${CMAKE_DL_LIBS})
set_target_properties(uncuda_kernels PROPERTIES INSTALL_RPATH ${UNCUDA_ORIGIN})
install(TARGETS uncuda_kernels DESTINATION ${UNCUDA_PREFIX}lib)

file(GLOB translator_sources CONFIGURE_DEPENDS translator/*.cpp)
add_library(uncuda_translator STATIC ${translator_sources})
# GCC 12 sees overlaps in std::string that are not there.
target_compile_options(uncuda_translator PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

foreach(target uncuda_kernels uncuda_translator)
  target_include_directories(${target} PUBLIC
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${target} PRIVATE ${UNCUDA_WARNINGS})
endforeach()

# The device is shipped as source, and compiled against the user's torch on first use.
install(DIRECTORY ./ DESTINATION uncuda/src/sim FILES_MATCHING PATTERN *.cpp PATTERN *.h)

if(UNCUDA_BUILD_TESTS)
  add_library(uncuda_allocator_model STATIC allocator_config.cpp allocator_model.cpp)
  target_include_directories(uncuda_allocator_model PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(uncuda_allocator_model PRIVATE ${UNCUDA_WARNINGS})
endif()

# Never built here: it gives clang-tidy and editors the flags.
if(UNCUDA_TORCH_INCLUDE)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/allocator_")
  add_library(uncuda_sim OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(uncuda_sim PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(uncuda_sim SYSTEM PRIVATE
    ${UNCUDA_TORCH_INCLUDE} ${UNCUDA_TORCH_INCLUDE}/torch/csrc/api/include)
  target_compile_options(uncuda_sim PRIVATE ${UNCUDA_WARNINGS})
endif()

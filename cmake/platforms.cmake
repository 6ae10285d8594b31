# A file whose name ends in _linux, _macos, _windows or _posix holds that platform's side of a header.
if(WIN32)
  set(UNCUDA_OTHER_PLATFORMS "linux|macos|posix")
elseif(APPLE)
  set(UNCUDA_OTHER_PLATFORMS "linux|windows")
else()
  set(UNCUDA_OTHER_PLATFORMS "macos|windows")
endif()

# Sets `result` to this platform's files among those that match the patterns, in folders below too.
function(uncuda_sources result)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  list(FILTER files EXCLUDE REGEX "_(${UNCUDA_OTHER_PLATFORMS})\\.cpp$")
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Installs a target that uncuda can do without. Where pyproject.toml has only the core built first,
# the target is built as it is installed, so that its failure spares the others.
function(uncuda_install_part target)
  install(CODE "
    execute_process(RESULT_VARIABLE status COMMAND [[${CMAKE_COMMAND}]]
      --build [[${PROJECT_BINARY_DIR}]] --config [[$<CONFIG>]] --target ${target})
    if(NOT status EQUAL 0)
      message(WARNING \"${target} did not build, and is left out\")
      file(REMOVE [[$<TARGET_FILE:${target}>]])
    endif()")
  install(TARGETS ${target} ${ARGN} OPTIONAL)
endfunction()

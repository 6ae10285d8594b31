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

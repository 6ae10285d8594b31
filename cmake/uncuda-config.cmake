include(${CMAKE_CURRENT_LIST_DIR}/uncuda-targets.cmake)

add_library(uncuda_report STATIC ledger.cpp)
target_include_directories(uncuda_report PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_options(uncuda_report PRIVATE ${UNCUDA_WARNINGS})
set_target_properties(uncuda_report PROPERTIES CXX_VISIBILITY_PRESET hidden)

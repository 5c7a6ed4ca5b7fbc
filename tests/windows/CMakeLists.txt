add_executable(gateway gateway_windows.c)
target_link_libraries(gateway PRIVATE elx_common)
set_target_properties(gateway PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

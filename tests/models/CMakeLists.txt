add_executable(describe_models describe.c)
target_link_libraries(describe_models PRIVATE elx_ipc)
set_target_properties(describe_models PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_test(NAME models
         COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/generate.py" --check $<TARGET_FILE:describe_models>)

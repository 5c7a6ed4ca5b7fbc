elx_component(elx_launcher DIRS . LINK elx_common)

add_executable(elxmqttbroker main.c)
target_link_libraries(elxmqttbroker PRIVATE elx_launcher)

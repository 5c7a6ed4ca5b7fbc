elx_component(elx_launcher DIRS . LINK elx_common)

if(WIN32)
    add_executable(elxmqttbroker main_windows.c ${ELX_RESOURCES})
    target_link_libraries(elxmqttbroker PRIVATE elx_launcher elx_brokerd elx_adminsrv)
else()
    add_executable(elxmqttbroker main.c)
    target_link_libraries(elxmqttbroker PRIVATE elx_launcher)
endif()

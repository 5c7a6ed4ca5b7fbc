elx_component(elx_ctl
    DIRS . base rest mosquitto commands
         commands/base commands/access commands/config commands/status commands/traffic commands/transfer
    LINK elx_common PkgConfig::curl Driver::archive)

add_executable(elxmqttctl main.c ${ELX_RESOURCES})
target_link_libraries(elxmqttctl PRIVATE elx_ctl)

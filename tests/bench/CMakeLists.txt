elx_component(elx_bench DIRS src LINK elx_common PkgConfig::curl)

add_executable(elxmqttbench src/main.c)
target_link_libraries(elxmqttbench PRIVATE elx_bench)

add_executable(elxsimulation simulation/main.c)
target_link_libraries(elxsimulation PRIVATE elx_bench elx_brokerd)

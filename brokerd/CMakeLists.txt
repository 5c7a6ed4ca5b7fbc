elx_component(elx_brokerd
    DIRS . core net auth rules store bridge control
    LINK elx_ipc PkgConfig::sqlite PkgConfig::xxhash Driver::curl Driver::jwt Driver::mariadb)

add_executable(brokerd main.c)
target_link_libraries(brokerd PRIVATE elx_brokerd)

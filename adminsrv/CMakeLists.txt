add_subdirectory("${PROJECT_SOURCE_DIR}/webui" "${PROJECT_BINARY_DIR}/webui")

elx_component(elx_adminsrv
    DIRS . account archive base csv db front http monitor mosquitto provision state
         api api/base api/access api/config api/status api/traffic api/transfer
    LINK elx_ipc elx_webui PkgConfig::mhd PkgConfig::sqlite Driver::archive Driver::curl)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS api/openapi.json)
file(READ api/openapi.json openapi HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" openapi "${openapi}")
file(CONFIGURE OUTPUT openapi_text.c CONTENT "const char adm_openapi_text[] = \"@openapi@\";\n" @ONLY)
target_sources(elx_adminsrv PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/openapi_text.c")

add_executable(adminsrv main.c)
target_link_libraries(adminsrv PRIVATE elx_adminsrv)

add_subdirectory(ctl)

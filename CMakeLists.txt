cmake_minimum_required(VERSION 3.20)
project(elxmqttbroker VERSION 1.0.0 LANGUAGES C)

option(ELX_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ELX_TESTS "Build the unit tests (needs cmocka)" OFF)
option(ELX_PORTABLE "Use the portable platform files on Linux too" OFF)

include(deploy/cmake/compiler.cmake)
include(deploy/cmake/libraries.cmake)
include(deploy/cmake/components.cmake)

foreach(part common proto-ipc brokerd adminsrv deploy/launcher tests/bench)
    if(EXISTS "${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt")
        add_subdirectory(${part})
    endif()
endforeach()
include(deploy/cmake/install.cmake)

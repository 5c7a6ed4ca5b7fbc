# elx_component(NAME DIRS dir... LINK library...) makes a static library of the C files in DIRS.
#
# A file's ending says where it belongs:
#   main.c        a program's entry, left out of the library (main_windows.c too)
#   *_test.c      a cmocka program, built with ELX_TESTS
#   *_linux.c     Linux, unless ELX_PORTABLE is set
#   *_portable.c  everywhere else, but for Windows where a *_windows.c of the same name exists
#   *_posix.c     every system but Windows
#   *_windows.c   Windows
function(elx_component name)
    cmake_parse_arguments(ARG "" "" "DIRS;LINK" ${ARGN})
    list(TRANSFORM ARG_DIRS APPEND "/*.c")
    file(GLOB sources CONFIGURE_DEPENDS ${ARG_DIRS})

    if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT ELX_PORTABLE)
        list(FILTER sources EXCLUDE REGEX "_portable\\.c$")
    else()
        list(FILTER sources EXCLUDE REGEX "_linux\\.c$")
    endif()
    if(WIN32)
        list(FILTER sources EXCLUDE REGEX "_posix\\.c$")
        set(replaced ${sources})
        list(FILTER replaced INCLUDE REGEX "_windows\\.c$")
        list(TRANSFORM replaced REPLACE "_windows\\.c$" "_portable.c")
        list(REMOVE_ITEM sources "" ${replaced})
    else()
        list(FILTER sources EXCLUDE REGEX "_windows\\.c$")
    endif()
    set(tests ${sources})
    list(FILTER tests INCLUDE REGEX "_test\\.c$")
    list(FILTER sources EXCLUDE REGEX "(_test|/main|/main_windows)\\.c$")

    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${ARG_LINK})

    if(NOT ELX_TESTS)
        return()
    endif()
    foreach(source ${tests})
        file(RELATIVE_PATH test "${PROJECT_SOURCE_DIR}" "${source}")
        string(REGEX REPLACE "\\.c$" "" test "${test}")
        string(MAKE_C_IDENTIFIER "${test}" test)
        add_executable(${test} "${source}")
        target_link_libraries(${test} PRIVATE ${name} PkgConfig::cmocka)
        set_target_properties(${test} PROPERTIES
                              RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/unit")
        add_test(NAME ${test} COMMAND ${test})
    endforeach()
endfunction()

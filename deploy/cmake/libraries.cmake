# The outside libraries, each as the target PkgConfig::<name> (nng ships no pkg-config file).

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

pkg_check_modules(openssl REQUIRED IMPORTED_TARGET openssl)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(jsonc REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_check_modules(mhd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(crypt REQUIRED IMPORTED_TARGET libxcrypt)
find_library(NNG_LIBRARY nng REQUIRED)

# elx_driver(NAME) defines Driver::NAME for libNAME, which is loaded at first use and not linked (see
# common/platform/library.h). The target gives its headers and the name of its file. drivers.txt
# lists those files, for the package to depend on.
file(WRITE "${PROJECT_BINARY_DIR}/drivers.txt" "")
function(elx_driver name)
    pkg_check_modules(${name}_driver QUIET lib${name}) # libcsv has no pkg-config file
    find_library(${name}_DRIVER ${name} HINTS ${${name}_driver_LIBRARY_DIRS} REQUIRED)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${${name}_DRIVER}")
    file(REAL_PATH "${${name}_DRIVER}" file)
    file(APPEND "${PROJECT_BINARY_DIR}/drivers.txt" "${file}\n")

    # The soname stays the same across updates of the library.
    execute_process(COMMAND "${CMAKE_OBJDUMP}" -p "${file}" OUTPUT_VARIABLE headers)
    if(headers MATCHES "SONAME +([^\n]+)")
        set(file "${CMAKE_MATCH_1}")
    endif()
    set(source "${PROJECT_BINARY_DIR}/drivers/${name}.c")
    file(CONFIGURE OUTPUT "${source}" CONTENT "const char lib@name@_file[] = \"@file@\";\n" @ONLY)
    add_library(driver_${name} STATIC "${source}")
    target_include_directories(driver_${name} SYSTEM INTERFACE ${${name}_driver_INCLUDE_DIRS})
    add_library(Driver::${name} ALIAS driver_${name})
endfunction()

elx_driver(archive)
elx_driver(csv)
elx_driver(curl)
elx_driver(jwt)
elx_driver(mariadb)
elx_driver(nats)
elx_driver(pq)

if(ELX_TESTS)
    pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
    enable_testing()
endif()

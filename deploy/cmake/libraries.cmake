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
pkg_check_modules(mariadb REQUIRED IMPORTED_TARGET libmariadb)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(crypt REQUIRED IMPORTED_TARGET libxcrypt)
find_library(NNG_LIBRARY nng REQUIRED)
# Found by name: its pkg-config file would put jansson, which clashes with json-c, on the link line.
find_library(JWT_LIBRARY jwt REQUIRED)

if(ELX_TESTS)
    pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
    enable_testing()
endif()

# In place of libraries.cmake: the same targets, from the static archives that
# deploy/windows/libraries has put under CMAKE_PREFIX_PATH.

enable_language(RC)
find_package(Threads REQUIRED)

# elx_archive(NAME archive [library...]) defines PkgConfig::NAME, which needs those libraries.
function(elx_archive name archive)
    add_library(PkgConfig::${name} STATIC IMPORTED)
    set_target_properties(PkgConfig::${name} PROPERTIES
                          IMPORTED_LOCATION "${CMAKE_PREFIX_PATH}/lib/lib${archive}.a"
                          INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

elx_archive(crypto crypto)
elx_archive(openssl ssl PkgConfig::crypto)
elx_archive(uv uv)
elx_archive(jsonc json-c)
elx_archive(sqlite sqlite3)
elx_archive(xxhash xxhash)
elx_archive(archive archive)
elx_archive(csv csv)
elx_archive(mhd microhttpd)
elx_archive(curl curl PkgConfig::openssl)
elx_archive(mariadb mariadb)
elx_archive(pq pq PkgConfig::openssl)
elx_archive(pcre2 pcre2-8)
elx_archive(crypt crypt)
elx_archive(nng nng)
elx_archive(jansson jansson)
elx_archive(jwt jwt PkgConfig::jansson PkgConfig::openssl)
set(NNG_LIBRARY PkgConfig::nng)

# What other systems load at first use is linked in.
add_compile_definitions(ELX_LINK_DRIVERS)
foreach(name archive csv curl jwt mariadb pq)
    add_library(Driver::${name} INTERFACE IMPORTED)
    target_link_libraries(Driver::${name} INTERFACE PkgConfig::${name})
endforeach()

foreach(library ws2_32 mswsock iphlpapi userenv psapi shlwapi secur32 crypt32 bcrypt version)
    string(APPEND CMAKE_C_STANDARD_LIBRARIES " -l${library}")
endforeach()

include_directories(SYSTEM "${CMAKE_PREFIX_PATH}/include" "${CMAKE_PREFIX_PATH}/include/mariadb")
add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOGDI __USE_MINGW_ANSI_STDIO=1
                        NNG_STATIC_LIB CURL_STATICLIB PCRE2_STATIC LIBARCHIVE_STATIC)
# The printf that is linked is MinGW's, which follows C99, but GCC checks our own functions' formats
# against Microsoft's, which lacks %zu.
add_compile_options(-Wno-format)

# -municode starts a program at wmain() in common/platform/entry_windows.c. Threads get the
# program's stack size, here what Linux gives.
add_link_options(-static -municode -fstack-protector-strong -s
                 -Wl,--gc-sections,--stack,8388608,--no-insert-timestamp)

set(ELX_RESOURCES "${PROJECT_BINARY_DIR}/program.rc")
configure_file(deploy/windows/program.rc.in "${ELX_RESOURCES}" @ONLY)

# Language level, warnings, hardening and sanitizers for every target.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELEASE "-O3")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

include_directories("${PROJECT_SOURCE_DIR}")
add_compile_definitions(_GNU_SOURCE ELX_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -fno-semantic-interposition)
# A newer compiler's new warning must not stop a user's build.
if(ELX_WERROR OR ELX_TESTS)
    add_compile_options(-Werror)
endif()

# Without this CMake leaves -pie out, and the result depends on the compiler's default.
if(NOT WIN32)
    include(CheckPIESupported)
    check_pie_supported()
endif()

if(ELX_SANITIZE AND ELX_SANITIZE_THREADS)
    message(FATAL_ERROR "ELX_SANITIZE and ELX_SANITIZE_THREADS cannot be used together")
elseif(ELX_SANITIZE_THREADS)
    add_compile_options(-O1 -fsanitize=thread)
    add_link_options(-fsanitize=thread)
elseif(ELX_SANITIZE)
    add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
elseif(CMAKE_BUILD_TYPE MATCHES "^(Release|RelWithDebInfo|MinSizeRel)$")
    add_compile_options(-fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
    if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
        # A message passes through many small functions, so inlining across files pays. Pairing
        # up a pointer and a length in one register does not: it stalls on the stores just made.
        set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
        add_compile_options(-fno-tree-slp-vectorize)
        # "rep stos", with which gcc clears a struct of 100 bytes on x86, is slow to start.
        include(CheckCCompilerFlag)
        check_c_compiler_flag(-mstringop-strategy=libcall ELX_HAS_STRINGOP_STRATEGY)
        if(ELX_HAS_STRINGOP_STRATEGY)
            add_compile_options(-mstringop-strategy=libcall)
        endif()
        add_link_options(-Wl,-z,relro,-z,now,-z,noexecstack,--as-needed)
    endif()
endif()

if(ELX_FUZZ)
    # The code knows AddressSanitizer by gcc's macro, which clang 14 lacks.
    add_compile_options(-fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__)
endif()

if(ELX_COVERAGE)
    add_compile_options(--coverage -fprofile-update=atomic)
    add_link_options(--coverage)
endif()

# elx_webui: the dashboard, bundled into a table of assets (assets.h). Everything happens in the
# build directory, and only the packages that bundling takes are installed.

find_program(NODE_PROGRAM NAMES node nodejs REQUIRED)
find_program(NPM_PROGRAM npm REQUIRED)

set(manifests "${CMAKE_CURRENT_SOURCE_DIR}/package.json"
              "${CMAKE_CURRENT_SOURCE_DIR}/package-lock.json")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
list(FILTER sources EXCLUDE REGEX "\\.test\\.ts$")

add_custom_command(
    OUTPUT packages.stamp
    COMMAND "${CMAKE_COMMAND}" -E copy ${manifests} .
    COMMAND "${NPM_PROGRAM}" ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund
            --loglevel=error
    COMMAND "${CMAKE_COMMAND}" -E touch packages.stamp
    DEPENDS ${manifests}
    COMMENT "Installing the dashboard's packages"
    VERBATIM)

add_custom_command(
    OUTPUT assets.c
    COMMAND "${NODE_PROGRAM}" "${CMAKE_CURRENT_SOURCE_DIR}/tools/embed.js"
            "${CMAKE_CURRENT_BINARY_DIR}"
    DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/packages.stamp" tools/embed.js tsconfig.json ${sources}
    COMMENT "Bundling the dashboard"
    VERBATIM)

add_library(elx_webui STATIC "${CMAKE_CURRENT_BINARY_DIR}/assets.c")

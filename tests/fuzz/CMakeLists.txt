# Each file in targets/ is a program in fuzz/. With ELX_FUZZ libFuzzer drives it; otherwise it runs
# the inputs that it is given, and ctest gives it the seeds and the findings.

find_program(PYTHON_PROGRAM python3 REQUIRED)
set(output "${PROJECT_BINARY_DIR}/fuzz")

add_custom_command(
    OUTPUT "${output}/seeds/stamp"
    COMMAND "${PYTHON_PROGRAM}" -B "${CMAKE_CURRENT_SOURCE_DIR}/seeds.py" "${output}/seeds"
    COMMAND "${CMAKE_COMMAND}" -E touch "${output}/seeds/stamp"
    DEPENDS seeds.py
    COMMENT "Writing the fuzzers' seeds"
    VERBATIM)
add_custom_target(fuzz_seeds DEPENDS "${output}/seeds/stamp")

# fuzz_target(NAME [JSON] [WITH source...] LINK library...); JSON asks for json_mutator.c.
function(fuzz_target name)
    cmake_parse_arguments(ARG "JSON" "" "WITH;LINK" ${ARGN})
    set(program fuzz_${name})
    add_executable(${program} targets/${name}.c fuzz.c ${ARG_WITH})
    target_link_libraries(${program} PRIVATE ${ARG_LINK})
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${output}")
    add_dependencies(${program} fuzz_seeds)

    foreach(source targets/${name}.c ${ARG_WITH})
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
        file(STRINGS ${source} wrapped REGEX "^STAND_IN\\(")
        list(TRANSFORM wrapped REPLACE "^STAND_IN\\(([A-Za-z0-9_]+)\\).*" "LINKER:--wrap=\\1")
        target_link_options(${program} PRIVATE ${wrapped})
    endforeach()

    if(ELX_FUZZ)
        target_link_options(${program} PRIVATE -fsanitize=fuzzer)
        if(ARG_JSON)
            target_sources(${program} PRIVATE json_mutator.c)
        endif()
        return()
    endif()
    target_sources(${program} PRIVATE replay.c)
    file(GLOB findings CONFIGURE_DEPENDS findings/${name}/*)
    add_test(NAME ${program} COMMAND ${program} "${output}/seeds/${name}" ${findings})
    set_tests_properties(${program} PROPERTIES TIMEOUT 120)
endfunction()

set(world WITH world.c guest.c logins.c script.c LINK elx_brokerd PkgConfig::cmocka)

fuzz_target(packets LINK elx_common)
fuzz_target(conversation ${world})
fuzz_target(store WITH damage.c ${world})
fuzz_target(commands JSON ${world})
fuzz_target(cluster LINK elx_brokerd PkgConfig::cmocka)
fuzz_target(transport LINK elx_brokerd elx_adminsrv)
fuzz_target(settings JSON WITH documents.c LINK elx_brokerd)
fuzz_target(rights JSON WITH web_service.c LINK elx_brokerd)
fuzz_target(mosquitto WITH documents.c LINK elx_adminsrv)
fuzz_target(replies JSON WITH web_service.c LINK elx_brokerd)
fuzz_target(query LINK elx_brokerd)
fuzz_target(output JSON LINK elx_brokerd)
fuzz_target(aside LINK elx_brokerd)
fuzz_target(caller LINK elx_adminsrv)
fuzz_target(provision LINK elx_adminsrv)
fuzz_target(seals JSON LINK elx_adminsrv)
fuzz_target(csv WITH documents.c LINK elx_adminsrv)
fuzz_target(history WITH history_rows.c LINK elx_brokerd elx_adminsrv)
fuzz_target(ctl LINK elx_ctl)

#include "deploy/launcher/executable.h"

#include "common/platform/file.h"

char *launcher_executable(const char *name)
{
    return file_path_beside_program(name);
}

#include "deploy/launcher/executable.h"

#include "common/platform/text.h"

/* The launcher's own file holds both; the first word of the command line says which is wanted. */
char *launcher_executable(const char *name)
{
    (void)name;
    static wchar_t path[UNICODE_STRING_MAX_CHARS];
    GetModuleFileNameW(NULL, path, UNICODE_STRING_MAX_CHARS);
    return windows_narrow(path);
}

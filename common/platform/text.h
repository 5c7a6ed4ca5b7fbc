/* Windows only: between the system's UTF-16 and our UTF-8. */
#pragma once

#include "common/platform/windows.h"

/* Both results are released with free(). */
wchar_t *windows_widen(const char *text);
char *windows_narrow(const wchar_t *text);

/* Sets fault to the message and the system's words for error, and returns false. */
bool windows_fail(struct fault *fault, DWORD error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

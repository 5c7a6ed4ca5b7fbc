#pragma once

/* The file that holds the named daemon. Released with free(). */
char *launcher_executable(const char *name);

/* The database as files on disk. For use while this process has no connection to it. */
#pragma once

#include "common/fault.h"

/* Creates the file, for its owner alone, or checks that the one there can be read and written. */
bool bk_file_claim(const char *path, struct fault *fault);
/* Renames the file and its WAL to a name not in use, which the caller frees. NULL on failure. */
char *bk_file_set_aside(const char *path, struct fault *fault);

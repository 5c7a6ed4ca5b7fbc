/* The database as files on disk. For use while this process has no connection to it. */
#pragma once

#include "common/base/fault.h"

/* Creates the file, for its owner alone, or checks that the one there can be read and written. */
bool bk_file_claim(const char *path, struct fault *fault);
/* The same check alone, of a file that exists. */
bool bk_file_check(const char *path, struct fault *fault);
/* Renames the file and its WAL to a name not in use, which the caller frees. NULL on failure. */
char *bk_file_set_aside(const char *path, struct fault *fault);

/* A draft is the file that will take a corrupt one's place. Creates an empty one, and returns its
 * path, which the caller frees. NULL on failure. */
char *bk_file_new_draft(const char *path, struct fault *fault);
void bk_file_discard_draft(const char *path);
/* Puts the draft, if there is one, in the place of a file that has been set aside. */
bool bk_file_adopt_draft(const char *path, struct fault *fault);

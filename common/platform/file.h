/* Whole files, directories and paths. The calls block, and suit any thread. A fault names the path
 * and the cause; its code is FAULT_NOT_FOUND for a missing file, FAULT_TOO_LARGE for one past the
 * limit, and otherwise FAULT_UNAVAILABLE. */
#pragma once

#include "common/base/buf.h"
#include "common/base/fault.h"

/* Appends the file to out, with a NUL after it, outside len. */
bool file_read(const char *path, size_t max_size, struct buf *out, struct fault *fault);
/* The same for an open file, such as standard input. name is for the fault. */
bool file_read_descriptor(int descriptor, const char *name, size_t max_size, struct buf *out,
                          struct fault *fault);
/* Atomic and durable: after a crash the file is the old one or the new. Its mode is 0600. One
 * writer at a time for each path. */
bool file_replace(const char *path, struct bytes data, struct fault *fault);
bool file_replace_parts(const char *path, const struct bytes *parts, size_t count,
                        struct fault *fault);
bool file_exists(const char *path);
/* Creates the directory with mode 0700, and its parents, unless it is there. */
bool file_make_directory(const char *path, struct fault *fault);
/* The same, and if it is new, closes it to other users even where a mode cannot, as on Windows. */
bool file_make_private_directory(const char *path, struct fault *fault);

/* These return a string to release with free(). */
/* name within directory; an absolute name stands alone. */
char *file_path_join(const char *directory, const char *name);
/* Relative to the working directory. */
char *file_path_absolute(const char *path);
/* All but the last part of an absolute path. */
char *file_path_directory(const char *path);
/* name in the directory of the running program. */
char *file_path_beside_program(const char *name);
/* The URI by which SQLite reads a database in WAL mode, running or not, and neither creates nor
 * changes a file. */
char *file_sqlite_reading_uri(const char *path);

/* Writes a tar archive piece by piece, so that a large file never has to be in memory. */
#pragma once

#include <uv.h>

#include "common/base/buf.h"
#include "common/base/fault.h"

struct adm_tar;

/* NULL if libarchive cannot be loaded. */
struct adm_tar *adm_tar_new(int64_t modified_s, struct fault *fault);
void adm_tar_free(struct adm_tar *tar);

/* Takes content, and leaves it empty. */
void adm_tar_add_bytes(struct adm_tar *tar, const char *name, struct buf *content);
/* Takes file, whose first size bytes must not change. */
void adm_tar_add_file(struct adm_tar *tar, const char *name, uv_file file, uint64_t size);

/* Ends the archive, ready to be read, and gives its size. */
bool adm_tar_finish(struct adm_tar *tar, uint64_t *size, struct fault *fault);
/* Returns the count written, 0 at the end, or -1 if a file cannot be read. */
ssize_t adm_tar_read(struct adm_tar *tar, char *out, size_t size);

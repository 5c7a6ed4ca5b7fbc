/* users.json on disk. The caller of each function but the last holds `changing`. */
#pragma once

#include "adminsrv/state/internal.h"

/* The first reading. A file that is missing or of an older version is written, if the disk allows.
 */
bool adm_file_open(struct adm_state *state, struct fault *fault);
/* Reads users.json if it is not what was last read or written, and writes it if it is missing. */
bool adm_file_follow(struct adm_state *state, struct fault *fault);
/* Writes the document as it will be after delta, and only then applies delta. */
bool adm_file_write(struct adm_state *state, struct delta *delta, struct fault *fault);

bool adm_file_has_changed(struct adm_state *state);

/* The code that a login with the default password takes from another machine. It is kept in a
 * file of the data directory, so that it outlives a restart. Any thread. */
#pragma once

#include <stdbool.h>

enum { ADM_SETUP_CODE_SIZE = sizeof "XXXX-XXXX-XXXX" };

struct adm_setup_code;

/* Takes up the stored code, or makes one in memory. */
struct adm_setup_code *adm_setup_code_new(const char *data_dir);
void adm_setup_code_free(struct adm_setup_code *code);

/* Lasts as long as code. */
const char *adm_setup_code_text(const struct adm_setup_code *code);
/* Letter case, spaces and dashes do not matter. */
bool adm_setup_code_matches(const struct adm_setup_code *code, const char *given);

/* Logs the code the first time, and stores it unless it is stored. Where the disk refuses, the
 * code works all the same, and the next call tries again. */
void adm_setup_code_publish(struct adm_setup_code *code);
/* Removes the file, so that a later return to the default password gets a new code. */
void adm_setup_code_retire(struct adm_setup_code *code);

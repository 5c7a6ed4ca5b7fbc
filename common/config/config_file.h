/* Between the two halves of the config module: the file (config_file.c) and its keys (config.c). */
#pragma once

#include "common/config/config.h"

/* Checks document, which stands at the absolute path, and lays it over defaults. */
struct config *config_from_json(struct json_object *defaults, struct json_object *document,
                                const char *path, const struct config_overrides *overrides,
                                struct fault *fault);
/* Whether a key begins with one of the signs that mark it as a note. */
bool config_is_note(const char *key);
void config_add_warning(struct config *config, char *warning); /* takes warning */

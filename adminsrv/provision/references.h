/* {"fromEnv": "NAME"} and {"fromFile": "PATH"}, which may stand for any string of a provision
 * file. */
#pragma once

#include "common/schema/field.h"

struct adm_references {
    struct text_list files; /* that were named, so that they can be watched */
    bool unset;             /* one had no value */
};

/* Puts each value in its reference's place within root. Paths start from directory. A fault starts
 * with the reference's path. */
bool adm_references_resolve(struct adm_references *references, struct json_object *root,
                            const char *directory, struct fault *fault);

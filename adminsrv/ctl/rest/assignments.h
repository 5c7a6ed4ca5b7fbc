/* The KEY=VALUE operands of commands that change settings. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Merges into target the JSON object of --file, if given, then the KEY=VALUE operands from first
 * on. KEY is dotted. VALUE takes the type that the named schema of the API gives KEY; "@FILE" is a
 * file's text, "@-" a secret, and "@@" a literal "@". */
bool ctl_read_assignments(struct ctl_call *call, size_t first, const char *schema,
                          struct json_object *target);

/* Fails if there would be nothing to merge. */
bool ctl_require_assignments(struct ctl_call *call, size_t first);

#define CTL_FILE_OPTION \
    "--file FILE", CTL_TEXT, NULL, "a JSON object of values; - for standard input"

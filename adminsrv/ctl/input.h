/* What commands read besides their arguments. The path "-" is standard input. */
#pragma once

#include "adminsrv/ctl/command.h"

/* Appends the file to out, with a NUL after it. */
bool ctl_read_file(struct ctl_call *call, const char *path, struct buf *out);
/* The caller's; NULL on failure. */
struct json_object *ctl_read_json(struct ctl_call *call, const char *path);
/* Sets a member of object from an unechoed prompt on a terminal, asked twice with confirm, or else
 * from the next line of standard input. A secret in an argument would show in ps and history. */
bool ctl_read_secret(struct ctl_call *call, struct json_object *object, const char *key,
                     bool confirm);

/* Merges into target the JSON object of --file, if given, then the KEY=VALUE operands from first
 * on. KEY is dotted. VALUE takes the type that the named schema of the API gives KEY; "@FILE" is a
 * file's text, "@-" a secret, and "@@" a literal "@". */
bool ctl_read_assignments(struct ctl_call *call, size_t first, const char *schema,
                          struct json_object *target);

/* Fails if there would be nothing to merge. */
bool ctl_require_assignments(struct ctl_call *call, size_t first);

#define CTL_FILE_OPTION \
    "--file FILE", CTL_TEXT, NULL, "a JSON object of values; - for standard input"

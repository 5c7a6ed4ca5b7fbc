/* What commands read besides their arguments. The path "-" is standard input. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Appends the file to out, with a NUL after it. */
bool ctl_read_file(struct ctl_call *call, const char *path, struct buf *out);
/* The caller's; NULL on failure. */
struct json_object *ctl_read_json(struct ctl_call *call, const char *path);
/* Sets a member of object from an unechoed prompt on a terminal, asked twice with confirm, or else
 * from the next line of standard input. A secret in an argument would show in ps and history. */
bool ctl_read_secret(struct ctl_call *call, struct json_object *object, const char *key,
                     bool confirm);
/* Sets a member of object to text, without a leading BOM. Unlike jsonx_set_text(), it refuses what
 * is not UTF-8, because a password must not be altered. */
bool ctl_set_input(struct ctl_call *call, struct json_object *object, const char *key,
                   struct bytes text);

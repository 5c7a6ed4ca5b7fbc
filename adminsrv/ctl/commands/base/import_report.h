/* Printing what an import changes, or would. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* A table of what an import adds, changes and removes in each section. */
void ctl_print_sections(const struct ctl_call *call, struct json_object *sections);
/* Says how to apply a dry run's report. Prints nothing for any other. */
void ctl_print_preview_tag(struct json_object *report);
/* Both of those, with the names of what changes and any warnings. */
void ctl_print_import_report(const struct ctl_call *call, struct json_object *report);

/* The counts with which an import says what it changes. */
#pragma once

#include "adminsrv/state/change.h"

/* Adds count to report.sections.NAME, which starts with all four counts at 0. */
void adm_tally(struct json_object *report, const char *name, enum adm_effect effect, size_t count);
/* Adds what the change does to a section: to each key of an object, or each item of a list. */
void adm_tally_section(struct json_object *report, const char *name,
                       const struct adm_change *change, enum section section);

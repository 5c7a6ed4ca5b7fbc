/* The counts and names with which an import says what it changes. */
#pragma once

#include "adminsrv/state/change.h"

/* Makes report.sections.NAME, with all four counts at 0, unless it is there. Borrows it out. */
struct json_object *adm_tally_begin(struct json_object *report, const char *name);
/* Counts one thing there. The first few that are added, changed or removed go into report.changes.
 */
void adm_tally(struct json_object *report, const char *name, enum adm_effect effect,
               struct bytes what);
/* Adds what the change does to a section: to each key of an object, or each item of a list. */
void adm_tally_section(struct json_object *report, const char *name,
                       const struct adm_change *change, enum section section);

/* For an edit that may be run again. The first call notes in *mark, which starts NULL and is the
 * caller's, what the report holds. Each later one takes out the members and items added since. */
void adm_tally_rewind(struct json_object *report, struct json_object **mark);

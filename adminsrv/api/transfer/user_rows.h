/* What the rows of a CSV file do to the users. A row makes a user, or changes in the one of that
 * name what the file has columns for. */
#pragma once

#include "adminsrv/csv/user_file.h"
#include "adminsrv/state/change.h"

struct adm_user_rows {
    struct adm_user_file *file;
    const char *administrator; /* whose name no new user may have */
    struct json_object *report;
    struct buf passwords; /* CSV of those that were generated */
    size_t generated;
};

/* Checks every row and changes nothing. Gives each row with a chosen password the hash that its
 * user has now, for hashing.h. A fault starts with the row. */
bool adm_user_rows_check(struct adm_user_rows *rows, const struct document *document,
                         struct fault *fault);
/* Checks them again, as users.json may have changed, and puts them into the change and the report.
 * A dry run generates no passwords, but counts them. */
bool adm_user_rows_apply(struct adm_user_rows *rows, struct adm_change *change,
                         struct fault *fault);

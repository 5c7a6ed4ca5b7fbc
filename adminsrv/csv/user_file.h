/* A CSV file of users, read into rows. Whether they fit the broker is for the import to say. */
#pragma once

#include "common/access/password.h"
#include "common/access/rights.h"
#include "common/base/buf.h"

enum { ADM_USER_FILE_MAX_ROWS = 200000 };

enum adm_column {
    ADM_COLUMN_USERNAME,
    ADM_COLUMN_PASSWORD,
    ADM_COLUMN_PASSWORD_HASH,
    ADM_COLUMN_NO_PASSWORD,
    ADM_COLUMN_ENABLED,
    ADM_COLUMN_GROUPS,
    ADM_COLUMN_CLIENT_IDS,
    ADM_COLUMN_FIRST_ATTRIBUTE,
    ADM_COLUMN_COUNT = ADM_COLUMN_FIRST_ATTRIBUTE + RIGHTS_MAX_ATTRIBUTES,
};

struct adm_user_row {
    size_t number;
    size_t first_cell;
    char *hash; /* for its chosen password, once hashing.h has been at it */
};

/* A zeroed one is empty. */
struct adm_user_file {
    char separator;
    struct adm_user_row *rows;
    size_t row_count;
    /* In lower case, for the columns from ADM_COLUMN_FIRST_ATTRIBUTE on. */
    char attributes[RIGHTS_MAX_ATTRIBUTES][ATTRIBUTE_NAME_MAX_BYTES + 1];
    size_t attribute_count;

    uint8_t places[ADM_COLUMN_COUNT]; /* of each column among a row's cells, from 1; 0 if absent */
    struct buf cells;                 /* uint32_t: where each starts in texts */
    struct buf texts;
};

/* A fault reads "row 7: enabled: ...". file needs adm_user_file_deinit() either way. */
bool adm_user_file_read(struct adm_user_file *file, struct bytes text, struct fault *fault);
void adm_user_file_deinit(struct adm_user_file *file);

/* Valid text; "" for an empty cell, and NULL if the file has no such column. A cell of yes or no
 * reads "1" or "0". */
const char *adm_user_file_cell(const struct adm_user_file *file, const struct adm_user_row *row,
                               enum adm_column column);
/* What the row says of a user's rights, as the API takes it in a PATCH. The caller owns it. */
struct json_object *adm_user_file_patch(const struct adm_user_file *file,
                                        const struct adm_user_row *row);

/* What the headings of a CSV file of users mean. */
#pragma once

#include "adminsrv/csv/user_file.h"

bool adm_column_is_username(struct bytes heading);
/* heading is text, trimmed and not empty. Any that names no field is an attribute, which is added
 * to file, unless it looks like a field that is misspelt. */
bool adm_column_read(struct adm_user_file *file, struct bytes heading, enum adm_column *out,
                     struct fault *fault);
const char *adm_column_name(const struct adm_user_file *file, enum adm_column column);

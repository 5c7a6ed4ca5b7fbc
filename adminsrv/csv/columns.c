#include "adminsrv/csv/columns.h"

#include <ctype.h>

#include "common/base/mem.h"
#include "common/text/text.h"

static const char *const fields[ADM_COLUMN_FIRST_ATTRIBUTE] = {
    [ADM_COLUMN_USERNAME] = "username",
    [ADM_COLUMN_PASSWORD] = "password",
    [ADM_COLUMN_PASSWORD_HASH] = "passwordHash",
    [ADM_COLUMN_NO_PASSWORD] = "noPassword",
    [ADM_COLUMN_ENABLED] = "enabled",
    [ADM_COLUMN_GROUPS] = "groups",
    [ADM_COLUMN_CLIENT_IDS] = "clientIds",
};

struct key {
    char text[ATTRIBUTE_NAME_MAX_BYTES + 2];
};

/* "User name", "USER_NAME" and "username" are one. */
static struct key key_of(struct bytes heading)
{
    struct key key = { 0 };
    for (size_t i = 0, len = 0; i < heading.len && len < sizeof key.text - 1; i++) {
        if (!bytes_has(BYTES(" _-"), heading.ptr[i]))
            key.text[len++] = (char)tolower(heading.ptr[i]);
    }
    return key;
}

bool adm_column_is_username(struct bytes heading)
{
    struct key key = key_of(heading);
    return strcmp(key.text, fields[ADM_COLUMN_USERNAME]) == 0;
}

static bool names_field(const char *key, const char *field)
{
    struct key wanted = key_of(bytes_str(field));
    size_t len = strlen(wanted.text);
    bool singular = wanted.text[len - 1] == 's' && strlen(key) == len - 1;
    return strncmp(key, wanted.text, singular ? len - 1 : len + 1) == 0;
}

/* Taken for an attribute, a column "Passwd" would show its secrets to every viewer, and one called
 * "Disabled" would disable nobody. NULL if key resembles no field. */
static const char *meant_field(const char *key)
{
    static const char *const secrets[] = {
        "passw", "passphr", "secret", "pwd", "パスワード", "арол"
    };
    for (size_t i = 0; i < ARRAY_LEN(secrets); i++) {
        if (strstr(key, secrets[i]) || strcmp(key, "pass") == 0 || strcmp(key, "pw") == 0)
            return fields[ADM_COLUMN_PASSWORD];
    }
    if (strcmp(key, "disabled") == 0 || strcmp(key, "active") == 0)
        return fields[ADM_COLUMN_ENABLED];
    if (strcmp(key, "acl") == 0)
        return fields[ADM_COLUMN_GROUPS];
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        if (text_distance(key, fields[i]) <= 1)
            return fields[i];
    }
    return NULL;
}

static bool read_attribute(struct adm_user_file *file, struct bytes heading, enum adm_column *out,
                           struct fault *fault)
{
    if (!attribute_name_check(heading, fault))
        return false;
    size_t index = 0;
    while (index < file->attribute_count &&
           attribute_name_compare(bytes_str(file->attributes[index]), heading) != 0)
        index++;
    if (index == RIGHTS_MAX_ATTRIBUTES)
        return fault_set(fault, FAULT_INVALID_INPUT, "a user has at most %d attributes",
                         RIGHTS_MAX_ATTRIBUTES);
    for (size_t i = 0; i < heading.len; i++)
        file->attributes[index][i] = (char)tolower(heading.ptr[i]);
    file->attribute_count += index == file->attribute_count;
    *out = (enum adm_column)(ADM_COLUMN_FIRST_ATTRIBUTE + index);
    return true;
}

bool adm_column_read(struct adm_user_file *file, struct bytes heading, enum adm_column *out,
                     struct fault *fault)
{
    struct key key = key_of(heading);
    for (*out = 0; *out < ADM_COLUMN_FIRST_ATTRIBUTE; ++*out) {
        if (names_field(key.text, fields[*out]))
            return true;
    }
    const char *meant = meant_field(key.text);
    if (meant)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "would be kept as an attribute; use the column \"%s\", or another name",
                         meant);
    return read_attribute(file, heading, out, fault);
}

const char *adm_column_name(const struct adm_user_file *file, enum adm_column column)
{
    return column < ADM_COLUMN_FIRST_ATTRIBUTE
               ? fields[column]
               : file->attributes[column - ADM_COLUMN_FIRST_ATTRIBUTE];
}

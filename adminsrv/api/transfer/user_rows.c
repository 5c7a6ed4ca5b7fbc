#include "adminsrv/api/transfer/user_rows.h"

#include <stdlib.h>

#include "adminsrv/api/base/credentials.h"
#include "adminsrv/api/base/tally.h"
#include "adminsrv/api/base/white_space.h"
#include "common/access/groups.h"
#include "common/base/mem.h"
#include "common/text/sheet.h"
#include "proto-ipc/model/settings.h"

/* Stands for a hash that a dry run has not computed. It equals none that is stored. */
static const char some_hash[] = "?";

struct pass {
    struct adm_user_rows *rows;
    const struct document *document;
    struct adm_change *change; /* NULL if the rows are only checked */
    struct group_table groups;
    struct json_object *seen; /* each name's row */
    struct adm_user_row *row;
    const struct user *old; /* of the row's name, or NULL */
};

/* "" also where there is no such column. */
static const char *cell(const struct pass *pass, enum adm_column column)
{
    const char *text = adm_user_file_cell(pass->rows->file, pass->row, column);
    return text ? text : "";
}

static bool check_name(struct pass *pass, const char *name, struct fault *fault)
{
    struct json_object *earlier = jsonx_get(pass->seen, name);
    if (earlier)
        return fault_set(fault, FAULT_INVALID_INPUT, "username: \"%s\" is in row %d too", name,
                         json_object_get_int(earlier));
    jsonx_set_int(pass->seen, name, (int64_t)pass->row->number);
    if (pass->old)
        return true;
    if (strcmp(name, pass->rows->administrator) == 0)
        return fault_set(fault, FAULT_RESERVED, "username: \"%s\" is the administrator's name",
                         name);
    return adm_check_username(name, fault) &&
           (adm_check_trimmed(bytes_str(name), fault) || fault_within(fault, "username: "));
}

static bool check_password(const struct pass *pass, struct fault *fault)
{
    const struct broker_settings *settings = pass->document->sections[SECTION_BROKER];
    const char *password = cell(pass, ADM_COLUMN_PASSWORD);
    const char *hash = cell(pass, ADM_COLUMN_PASSWORD_HASH);
    if ((*password != 0) + (*hash != 0) + (*cell(pass, ADM_COLUMN_NO_PASSWORD) == '1') > 1)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "give only one of password, passwordHash and noPassword");
    if (*hash && !password_hash_valid(hash))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "passwordHash: is neither one of this broker's nor one of Mosquitto's");
    return !*password || adm_check_password(password, settings->min_password_length, fault);
}

/* A heading may spell an attribute otherwise than its user does, which is no change. */
static void drop_same_attributes(struct json_object *attributes, const struct rights *rights)
{
    json_object_object_foreach (attributes, name, value) {
        if (bytes_equal(rights_attribute(rights, bytes_str(name)), jsonx_bytes(value)))
            json_object_object_del(attributes, name);
    }
}

static bool read_rights(const struct pass *pass, struct user *fields, struct fault *fault)
{
    struct json_object *patch = adm_user_file_patch(pass->rows->file, pass->row);
    drop_same_attributes(jsonx_get(patch, "attributes"), fields->rights);
    bool valid = adm_check_new_names(patch, NULL, fault) && user_read_rights(patch, fields, fault);
    json_object_put(patch);
    for (size_t i = 0; valid && i < rights_group_count(fields->rights); i++) {
        struct bytes group = rights_group(fields->rights, i);
        valid = group_table_find(&pass->groups, group) ||
                (pass->old && rights_has_group(pass->old->rights, group)) ||
                fault_set(fault, FAULT_INVALID_INPUT, "groups: there is no group \"%.*s\"",
                          BYTES_ARG(group));
    }
    return valid;
}

static void append_row(struct buf *out, struct bytes name, char separator, const char *password)
{
    sheet_append_cell(out, name);
    buf_printf(out, "%c%s\r\n", separator, password);
}

/* Released with free(). */
static char *generate(struct pass *pass, struct bytes name)
{
    struct adm_user_rows *rows = pass->rows;
    char secret[PASSWORD_SECRET_SIZE];
    rows->generated++;
    if (pass->change->dry_run)
        return mem_strdup(some_hash);
    char *hash = password_generate(secret);
    if (!rows->passwords.len)
        buf_printf(&rows->passwords, "username%cpassword\r\n", rows->file->separator);
    append_row(&rows->passwords, name, rows->file->separator, secret);
    return hash;
}

/* NULL if one is to be generated. */
static const char *hash_of(const struct pass *pass)
{
    const char *no_password = cell(pass, ADM_COLUMN_NO_PASSWORD);
    if (*cell(pass, ADM_COLUMN_PASSWORD))
        return pass->row->hash ? pass->row->hash : some_hash;
    if (*cell(pass, ADM_COLUMN_PASSWORD_HASH) || *no_password == '1')
        return cell(pass, ADM_COLUMN_PASSWORD_HASH);
    return pass->old && (*pass->old->password_hash || !*no_password) ? pass->old->password_hash
                                                                     : NULL;
}

static void put(struct pass *pass, struct user *fields)
{
    char *generated = NULL;
    fields->password_hash = hash_of(pass);
    if (!fields->password_hash)
        fields->password_hash = generated = generate(pass, fields->name);
    if (pass->old && strcmp(fields->password_hash, pass->old->password_hash) != 0) {
        fields->old_password_hash = NULL;
        fields->old_password_until_ms = 0;
    }
    adm_tally(pass->rows->report, "users", adm_change_put_user(pass->change, fields), fields->name);
    free(generated);
}

static bool take_row(struct pass *pass, struct fault *fault)
{
    const char *name = cell(pass, ADM_COLUMN_USERNAME);
    pass->old = user_set_find(&pass->document->users, bytes_str(name));
    if (!check_name(pass, name, fault) || !check_password(pass, fault))
        return false;
    struct user fields = pass->old ? *pass->old : (struct user){ .enabled = true };
    fields.name = bytes_str(name);
    rights_ref(fields.rights);
    bool valid = read_rights(pass, &fields, fault);
    if (valid && pass->change)
        put(pass, &fields);
    else if (valid && pass->old && *cell(pass, ADM_COLUMN_PASSWORD))
        pass->row->hash = mem_strdup(pass->old->password_hash);
    rights_unref(fields.rights);
    return valid;
}

static bool take_rows(struct pass pass, struct fault *fault)
{
    const struct adm_user_file *file = pass.rows->file;
    bool valid = true;
    pass.seen = json_object_new_object();
    group_table_init(&pass.groups, pass.document->sections[SECTION_GROUPS]);
    for (size_t i = 0; valid && i < file->row_count; i++) {
        pass.row = &file->rows[i];
        valid = take_row(&pass, fault) || fault_within(fault, "row %zu: ", pass.row->number);
    }
    group_table_deinit(&pass.groups);
    json_object_put(pass.seen);
    return valid;
}

bool adm_user_rows_check(struct adm_user_rows *rows, const struct document *document,
                         struct fault *fault)
{
    return take_rows((struct pass){ .rows = rows, .document = document }, fault);
}

bool adm_user_rows_apply(struct adm_user_rows *rows, struct adm_change *change, struct fault *fault)
{
    return take_rows((struct pass){ .rows = rows, .document = change->before, .change = change },
                     fault);
}

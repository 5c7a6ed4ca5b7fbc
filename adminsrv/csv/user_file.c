#include "adminsrv/csv/user_file.h"

#include <stdlib.h>

#include <openssl/crypto.h>

#include "adminsrv/csv/columns.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "common/text/sheet.h"

#define NO_COLUMN ADM_COLUMN_COUNT
#define DIGITS "0123456789"

struct reading {
    struct adm_user_file *file;
    struct buf columns; /* enum adm_column, for each cell of the header */
    size_t width;       /* up to the last heading */
    struct buf rows;
};

static struct bytes trim(struct bytes text)
{
    while (text.len && bytes_has(BYTES(" \t"), text.ptr[0]))
        text = bytes_skip(text, 1);
    while (text.len && bytes_has(BYTES(" \t"), text.ptr[text.len - 1]))
        text.len--;
    return text;
}

static bool check_text(struct bytes text, struct fault *fault)
{
    return bytes_is_text(text) ||
           fault_set(fault, FAULT_INVALID_INPUT, "is not UTF-8 text; save the file as CSV UTF-8");
}

static bool read_header(struct reading *r, const struct sheet_row *row, struct fault *fault)
{
    uint8_t named = 0;
    for (size_t i = 0; i < row->count; i++) {
        struct bytes heading = trim(row->cells[i]);
        enum adm_column *column = BUF_PUSH(&r->columns, enum adm_column);
        *column = NO_COLUMN;
        if (!heading.len)
            continue;
        if (!check_text(heading, fault))
            return fault_within(fault, "the heading of column %zu ", i + 1);
        if (!adm_column_read(r->file, heading, column, fault))
            return fault_within(fault, "column \"%.*s\": ", BYTES_ARG(heading));
        if (r->file->places[*column])
            return fault_set(fault, FAULT_INVALID_INPUT, "there are two columns \"%s\"",
                             adm_column_name(r->file, *column));
        r->file->places[*column] = ++named;
        r->width = i + 1;
    }
    return true;
}

static bool read_yes_or_no(struct bytes *text, struct fault *fault)
{
    static const char *const words[][2] = {
        { "0", "1" }, { "false", "true" }, { "no", "yes" }, { "n", "y" }, { "off", "on" },
    };
    for (size_t i = 0; i < 2 * ARRAY_LEN(words); i++) {
        if (attribute_name_compare(*text, bytes_str(words[i / 2][i % 2])) == 0) {
            *text = bytes_str(words[0][i % 2]);
            return true;
        }
    }
    return fault_set(fault, FAULT_INVALID_INPUT, "must be true or false, yes or no, or 1 or 0");
}

/* What a spreadsheet leaves of a long serial number, or of a formula that failed. A blank or a NUL
 * follows cell. */
static bool check_not_mangled(struct bytes cell, struct fault *fault)
{
    static const char *const errors[] = {
        "#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!"
    };
    for (size_t i = 0; i < ARRAY_LEN(errors); i++) {
        if (bytes_equal(cell, bytes_str(errors[i])))
            return fault_set(fault, FAULT_INVALID_INPUT, "is the spreadsheet's error %s",
                             errors[i]);
    }
    const char *text = (const char *)cell.ptr;
    size_t mantissa = strspn(text, DIGITS ".,");
    if (strspn(text, DIGITS) == 1 && strncmp(text + mantissa, "E+", 2) == 0 &&
        mantissa + 2 + strspn(text + mantissa + 2, DIGITS) == cell.len)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "is a long number that the spreadsheet has rounded; format the column as "
                         "text, and enter it again");
    return true;
}

static bool read_cell(struct bytes cell, enum adm_column column, struct bytes *out,
                      struct fault *fault)
{
    *out = trim(cell);
    if (!check_text(*out, fault) || !check_not_mangled(*out, fault))
        return false;
    if (column == ADM_COLUMN_USERNAME)
        *out = sheet_unguard(*out);
    /* Either guess could lock the device out. */
    if (column == ADM_COLUMN_PASSWORD && out->len && out->len != cell.len)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "starts or ends with a space; remove it, or if it is meant, set this "
                         "password outside the file");
    bool is_flag = column == ADM_COLUMN_ENABLED || column == ADM_COLUMN_NO_PASSWORD;
    return !is_flag || !out->len || read_yes_or_no(out, fault);
}

static bool read_user(struct reading *r, const struct sheet_row *row, struct fault *fault)
{
    struct adm_user_file *file = r->file;
    if (row->count < r->width)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "has %zu of the header's %zu cells; complete the row, or remove it",
                         row->count, r->width);
    if (BUF_COUNT(&r->rows, struct adm_user_row) == ADM_USER_FILE_MAX_ROWS)
        return fault_set(fault, FAULT_TOO_LARGE, "one file holds at most %d users",
                         ADM_USER_FILE_MAX_ROWS);
    *BUF_PUSH(&r->rows, struct adm_user_row) =
        (struct adm_user_row){ row->number, .first_cell = BUF_COUNT(&file->cells, uint32_t) };
    for (size_t i = 0; i < row->count; i++) {
        enum adm_column column =
            i < r->width ? BUF_ITEMS(&r->columns, enum adm_column)[i] : NO_COLUMN;
        struct bytes text;
        if (column == NO_COLUMN && trim(row->cells[i]).len)
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "column %zu has no heading; give it one, or put the cell that holds "
                             "a separator in quotes",
                             i + 1);
        if (column == NO_COLUMN)
            continue;
        if (!read_cell(row->cells[i], column, &text, fault))
            return fault_within(fault, "%s: ", adm_column_name(file, column));
        if (column == ADM_COLUMN_USERNAME && adm_column_is_username(text))
            return fault_set(fault, FAULT_INVALID_INPUT, "repeats the header; remove the row");
        *BUF_PUSH(&file->cells, uint32_t) = (uint32_t)file->texts.len;
        buf_append(&file->texts, text);
        *BUF_PUSH(&file->texts, char) = 0;
    }
    return true;
}

static bool take_row(void *reading, const struct sheet_row *row, struct fault *fault)
{
    struct reading *r = reading;
    return r->width ? read_user(r, row, fault) : read_header(r, row, fault);
}

/* A row of sums at the end would become a user, with a password. */
static bool check_last_row(const struct adm_user_file *file, struct fault *fault)
{
    static const char *const labels[] = {
        "total", "totals", "grand total", "sum", "合計", "Итого"
    };
    const struct adm_user_row *row = &file->rows[file->row_count - 1];
    struct bytes name = bytes_str(adm_user_file_cell(file, row, ADM_COLUMN_USERNAME));
    name.len -= name.len && name.ptr[name.len - 1] == ':';
    for (size_t i = 0; i < ARRAY_LEN(labels) && file->row_count > 1; i++) {
        if (attribute_name_compare(name, bytes_str(labels[i])) == 0)
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "row %zu: looks like a row of totals; remove it, or if it is a user, "
                             "move it up",
                             row->number);
    }
    return true;
}

bool adm_user_file_read(struct adm_user_file *file, struct bytes text, struct fault *fault)
{
    struct reading r = { .file = file };
    struct sheet_reader reader = { adm_column_is_username, "username", take_row, .context = &r };
    bool read = sheet_load(fault) && sheet_read(&reader, text, fault);
    file->separator = reader.separator;
    file->rows = BUF_ITEMS(&r.rows, struct adm_user_row);
    file->row_count = BUF_COUNT(&r.rows, struct adm_user_row);
    buf_deinit(&r.columns);
    if (read && (!file->row_count || !file->places[ADM_COLUMN_USERNAME]))
        return fault_set(fault, FAULT_INVALID_INPUT, "the file has no user below its header");
    return read && check_last_row(file, fault);
}

void adm_user_file_deinit(struct adm_user_file *file)
{
    for (size_t i = 0; i < file->row_count; i++)
        free(file->rows[i].hash);
    free(file->rows);
    if (file->texts.len)
        OPENSSL_cleanse(file->texts.ptr, file->texts.len);
    buf_deinit(&file->texts);
    buf_deinit(&file->cells);
}

const char *adm_user_file_cell(const struct adm_user_file *file, const struct adm_user_row *row,
                               enum adm_column column)
{
    if (!file->places[column])
        return NULL;
    size_t cell = row->first_cell + file->places[column] - 1;
    return (const char *)file->texts.ptr + BUF_ITEMS(&file->cells, uint32_t)[cell];
}

/* Stops one past the longest list there may be, which is enough to have it refused. */
static void set_list(struct json_object *patch, const char *key, const char *cell)
{
    if (!cell)
        return;
    struct json_object *list = jsonx_set(patch, key, json_object_new_array());
    while (*cell && json_object_array_length(list) <= RIGHTS_MAX_GROUPS) {
        size_t len = strcspn(cell, ",;|\r\n");
        struct bytes item = trim(bytes_of(cell, len));
        if (item.len)
            json_object_array_add(list, jsonx_new_bytes(item));
        cell += len + (cell[len] != 0);
    }
}

struct json_object *adm_user_file_patch(const struct adm_user_file *file,
                                        const struct adm_user_row *row)
{
    struct json_object *patch = json_object_new_object();
    const char *enabled = adm_user_file_cell(file, row, ADM_COLUMN_ENABLED);
    if (enabled && *enabled)
        jsonx_set_bool(patch, "enabled", *enabled == '1');
    set_list(patch, "groups", adm_user_file_cell(file, row, ADM_COLUMN_GROUPS));
    set_list(patch, "clientIds", adm_user_file_cell(file, row, ADM_COLUMN_CLIENT_IDS));
    struct json_object *attributes = jsonx_set(patch, "attributes", json_object_new_object());
    for (size_t i = 0; i < file->attribute_count; i++)
        jsonx_set_text(
            attributes, file->attributes[i],
            adm_user_file_cell(file, row, (enum adm_column)(ADM_COLUMN_FIRST_ATTRIBUTE + i)));
    return patch;
}

/* A fault is made deep in a parser or in brokerd, and gains its path on the way out, as in
 * "acl[2].filter: must not be empty". It is taken apart here, in one place, so that the code that
 * makes it needs only printf. */
#include "adminsrv/http/error.h"

#include <stdlib.h>

#include "common/base/buf.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

#define PATH_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.[]"

static const struct {
    const char *reason;
    const char *wording;
} errors[] = {
#define WORDING(reason, wording) { reason, wording },
#include "adminsrv/http/errors.def"
#undef WORDING
};

/* Whether text is this wording. If so, values has gained what stands for each {name}. */
static bool match(const char *wording, const char *text, struct json_object *values)
{
    size_t literal = strcspn(wording, "{");
    if (strncmp(wording, text, literal) != 0)
        return false;
    wording += literal;
    text += literal;
    if (!*wording)
        return !*text;
    size_t name_len = strcspn(wording + 1, "}");
    for (size_t len = 0; len == 0 || text[len - 1]; len++) {
        if (match(wording + name_len + 2, text + len, values)) {
            char *name = bytes_dup(bytes_of(wording + 1, name_len));
            jsonx_set_bytes(values, name, bytes_of(text, len));
            free(name);
            return true;
        }
    }
    return false;
}

static const char *find_reason(const char *text, struct json_object *values)
{
    for (size_t i = 0; i < ARRAY_LEN(errors); i++) {
        if (match(errors[i].wording, text, values))
            return errors[i].reason;
    }
    return NULL;
}

/* Moves a leading "path: " from text to the end of field. */
static bool take_path(const char **text, struct buf *field)
{
    struct bytes path = bytes_of(*text, strspn(*text, PATH_CHARACTERS));
    if (!path.len || strncmp(*text + path.len, ": ", 2) != 0)
        return false;
    /* "body" is the whole request, and no part of it. */
    if (!bytes_equal(path, BYTES("body")))
        buf_printf(field, "%s%.*s", field->len && path.ptr[0] != '[' ? "." : "", BYTES_ARG(path));
    *text += path.len + 2;
    return true;
}

/* Moves a leading "row 7: ", of a CSV file, from text into values. */
static void take_row(const char **text, struct json_object *values)
{
    if (!bytes_starts_with(bytes_str(*text), BYTES("row ")))
        return;
    const char *number = *text + strlen("row ");
    size_t len = strspn(number, "0123456789");
    if (!len || strncmp(number + len, ": ", 2) != 0)
        return;
    jsonx_set_bytes(values, "row", bytes_of(number, len));
    *text = number + len + 2;
}

struct json_object *adm_error_to_json(const struct fault *fault)
{
    /* What other errors start with is a file, a server or a header. */
    bool about_input = fault->code != FAULT_UNAVAILABLE && fault->code != FAULT_CHANGED;
    struct json_object *values = json_object_new_object();
    struct buf field = { 0 };
    const char *problem = fault->message;
    take_row(&problem, values);
    const char *reason = find_reason(problem, values);
    while (!reason && about_input && take_path(&problem, &field))
        reason = find_reason(problem, values);

    struct json_object *error = json_object_new_object();
    jsonx_set_text(error, "code", fault_code_name(fault->code));
    jsonx_set_text(error, "message", fault->message);
    jsonx_set_bytes(error, "field", buf_bytes(&field));
    jsonx_set_text(error, "problem", problem);
    jsonx_set_text(error, "reason", reason ? reason : fault_code_name(fault->code));
    jsonx_set(error, "values", values);
    buf_deinit(&field);
    return error;
}

/* Lines and words as Mosquitto's files have them, and the report's notes about them. */
#include "adminsrv/mosquitto/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_NOTES = 20000, MAX_BAD_LINES = 1000, MAX_QUOTED_BYTES = 200 };

static const char *const kinds[] = {
    [MOSQ_IMPORTED] = "imported", [MOSQ_CHANGED] = "changed", [MOSQ_SKIPPED] = "skipped",
    [MOSQ_WARNING] = "warning",   [MOSQ_ERROR] = "error",
};

static void add_note(struct mosq_import *import, enum mosq_note kind, const struct mosq_line *line,
                     const char *message)
{
    char quoted[MAX_QUOTED_BYTES];
    bytes_copy_text(quoted, sizeof quoted, line->shown);
    struct json_object *note = json_object_new_object();
    jsonx_set_text(note, "kind", kinds[kind]);
    jsonx_set_text(note, "file", line->file);
    jsonx_set_int(note, "line", (int64_t)line->number);
    jsonx_set_text(note, "text", quoted);
    jsonx_set_text(note, "message", message);
    json_object_array_add(jsonx_get(import->report, "notes"), note);
}

/* A long file must not crowd out the bad lines, nor what is said of the import as a whole. */
static bool has_room(struct mosq_import *import, enum mosq_note kind, const struct mosq_line *line)
{
    return (!line->number && !line->shown.len) ||
           (kind == MOSQ_ERROR && ++import->bad_lines <= MAX_BAD_LINES) ||
           json_object_array_length(jsonx_get(import->report, "notes")) < MAX_NOTES;
}

static void describe_error(struct fault *fault, const struct mosq_line *line, const char *message)
{
    if (line->number)
        fault_format(fault, FAULT_INVALID_INPUT, "%s: line %zu: %s", line->file, line->number,
                     message);
    else
        fault_format(fault, FAULT_INVALID_INPUT, "%s: %.*s: %s", line->file, BYTES_ARG(line->shown),
                     message);
}

void adm_mosq_note(struct mosq_import *import, enum mosq_note kind, const struct mosq_line *line,
                   const char *format, ...)
{
    char message[600];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    bool shown = has_room(import, kind, line);
    if (kind == MOSQ_ERROR && import->skip_invalid)
        kind = MOSQ_SKIPPED;
    if (kind == MOSQ_ERROR && import->errors++ == 0)
        describe_error(&import->first_error, line, message);
    if (shown)
        add_note(import, kind, line, message);
    else
        import->notes_omitted++;
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

struct bytes adm_mosq_trim(struct bytes text)
{
    while (text.len && is_blank(text.ptr[0]))
        text = bytes_skip(text, 1);
    while (text.len && is_blank(text.ptr[text.len - 1]))
        text.len--;
    return text;
}

struct bytes adm_mosq_word(struct bytes *text)
{
    struct bytes word = bytes_of(text->ptr, 0);
    while (word.len < text->len && !is_blank(text->ptr[word.len]))
        word.len++;
    *text = adm_mosq_trim(bytes_skip(*text, word.len));
    return word;
}

struct bytes adm_mosq_until(struct bytes *text, char sign)
{
    const uint8_t *found = text->len ? memchr(text->ptr, sign, text->len) : NULL;
    struct bytes part = found ? bytes_of(text->ptr, (size_t)(found - text->ptr)) : *text;
    *text = bytes_skip(*text, part.len + (found != NULL));
    return part;
}

struct bytes adm_mosq_before_remark(struct bytes text)
{
    struct bytes rest = text;
    while (rest.len && rest.ptr[0] != '#')
        adm_mosq_word(&rest);
    return adm_mosq_trim(bytes_of(text.ptr, text.len - rest.len));
}

bool adm_mosq_is(struct bytes word, const char *expected)
{
    return bytes_equal(word, bytes_str(expected));
}

bool adm_mosq_is_among(struct bytes word, const char *list)
{
    for (struct bytes rest = bytes_str(list); rest.len;) {
        if (bytes_equal(adm_mosq_word(&rest), word))
            return true;
    }
    return false;
}

/* Files that were joined may have a BOM on any line. */
struct bytes adm_mosq_take_line(struct bytes *rest)
{
    struct bytes text = bytes_of(rest->ptr, 0);
    while (text.len < rest->len && text.ptr[text.len] != '\n' && text.ptr[text.len] != '\r')
        text.len++;
    *rest = bytes_skip(*rest, text.len);
    *rest = bytes_skip(*rest, bytes_starts_with(*rest, BYTES("\r\n")) ? 2 : rest->len > 0);
    if (bytes_starts_with(text, BYTES("\xef\xbb\xbf")))
        text = bytes_skip(text, 3);
    return adm_mosq_trim(text);
}

bool adm_mosq_holds(struct bytes text, const char *part)
{
    for (struct bytes wanted = bytes_str(part); text.len; text = bytes_skip(text, 1)) {
        if (bytes_starts_with(text, wanted))
            return true;
    }
    return false;
}

bool adm_mosq_next_line(struct mosq_import *import, struct bytes *rest, struct mosq_line *line)
{
    while (rest->len) {
        line->number++;
        line->text = adm_mosq_take_line(rest);
        line->shown = BYTES("");
        if (!line->text.len || line->text.ptr[0] == '#')
            continue;
        /* U+FFFD is what a browser makes of a byte that is not UTF-8. The line is read all the
         * same: leaving out a "user" line would misplace those after it. */
        if (adm_mosq_holds(line->text, "\xef\xbf\xbd"))
            adm_mosq_note(import, MOSQ_ERROR, line,
                          "holds a character that is not UTF-8, and so will match nothing; save "
                          "the file as UTF-8");
        line->shown = line->text;
        return true;
    }
    return false;
}

bool adm_mosq_read_flag(struct mosq_import *import, const struct mosq_line *line, bool *out)
{
    if (!adm_mosq_is_among(line->text, "true 1 false 0")) {
        adm_mosq_note(import, MOSQ_ERROR, line, "the value must be true or false, in lower case");
        return false;
    }
    *out = adm_mosq_is_among(line->text, "true 1");
    return true;
}

bool adm_mosq_read_number(struct mosq_import *import, const struct mosq_line *line, int64_t min,
                          int64_t max, int64_t *out)
{
    char *text = bytes_dup(line->text);
    char *end = NULL;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    bool valid = *text && !*end && errno == 0 && number >= min && number <= max;
    free(text);
    if (valid)
        *out = number;
    else
        adm_mosq_note(import, MOSQ_ERROR, line,
                      "expected a whole number from %" PRId64 " to %" PRId64, min, max);
    return valid;
}

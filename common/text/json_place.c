#include "common/text/json_place.h"

#include <stdlib.h>

#include "common/text/jsonx.h"

struct walk {
    struct bytes rest;
    size_t line;
    struct buf path; /* of the value at the start of rest */

    const char *message; /* NULL when looking for repeats */
    size_t found_len;
    size_t found_line;
    bool (*may_repeat)(const char *key);
};

/* Commas and colons say nothing that the brackets do not. Returns the next byte, or 0. */
static uint8_t skip_blanks(struct walk *walk)
{
    for (; walk->rest.len; walk->rest = bytes_skip(walk->rest, 1)) {
        if (!bytes_has(BYTES(" \t\r\n,:"), walk->rest.ptr[0]))
            return walk->rest.ptr[0];
        walk->line += walk->rest.ptr[0] == '\n';
    }
    return 0;
}

/* A string with its quotes, a number or a word. */
static struct bytes take_scalar(struct walk *walk)
{
    const uint8_t *text = walk->rest.ptr;
    bool quoted = text[0] == '"';
    struct bytes ends = quoted ? BYTES("\"") : BYTES(" \t\r\n,]}");
    size_t len = 1;
    while (len < walk->rest.len && !bytes_has(ends, text[len])) {
        walk->line += text[len] == '\n';
        len += text[len] == '\\' ? 2 : 1;
    }
    len = len + quoted < walk->rest.len ? len + quoted : walk->rest.len;
    walk->rest = bytes_skip(walk->rest, len);
    return bytes_of(text, len);
}

/* Released with free(). */
static char *take_key(struct walk *walk)
{
    struct bytes quoted = take_scalar(walk);
    if (quoted.len >= 2 && !bytes_has(quoted, '\\'))
        return bytes_dup(bytes_of(quoted.ptr + 1, quoted.len - 2));
    struct fault never;
    struct json_object *string = jsonx_parse(quoted, &never);
    char *key = bytes_dup(jsonx_bytes(string));
    json_object_put(string);
    return key;
}

static void compare_with_message(struct walk *walk)
{
    size_t len = walk->path.len;
    if (walk->message && len > walk->found_len &&
        strncmp(walk->message, (const char *)walk->path.ptr, len) == 0 &&
        bytes_has(BYTES(":.["), (uint8_t)walk->message[len])) {
        walk->found_len = len;
        walk->found_line = walk->line;
    }
}

static bool walk_value(struct walk *walk);

/* False at a repeated key, where the walk then stands. */
static bool walk_items(struct walk *walk, bool has_keys)
{
    struct json_object *seen = has_keys && !walk->message ? json_object_new_object() : NULL;
    size_t len = walk->path.len;
    bool ok = true;
    for (size_t i = 0; ok && skip_blanks(walk) && !bytes_has(BYTES("]}"), walk->rest.ptr[0]); i++) {
        walk->path.len = len;
        if (has_keys) {
            char *key = take_key(walk);
            buf_printf(&walk->path, "%s%s", len ? "." : "", key);
            ok = !jsonx_get(seen, key) || walk->may_repeat(key);
            if (seen)
                jsonx_set_bool(seen, key, true);
            free(key);
        } else {
            buf_printf(&walk->path, "[%zu]", i);
        }
        compare_with_message(walk);
        ok = ok && walk_value(walk);
    }
    json_object_put(seen);
    walk->rest = bytes_skip(walk->rest, walk->rest.len > 0);
    return ok;
}

static bool walk_value(struct walk *walk)
{
    uint8_t first = skip_blanks(walk);
    if (first == '{' || first == '[') {
        walk->rest = bytes_skip(walk->rest, 1);
        return walk_items(walk, first == '{');
    }
    if (first)
        take_scalar(walk);
    return true;
}

static struct walk walk_from(struct bytes text)
{
    size_t mark = bytes_starts_with(text, BYTES("\xef\xbb\xbf")) ? 3 : 0;
    return (struct walk){ .rest = bytes_skip(text, mark), .line = 1, .found_line = 1 };
}

size_t json_place_line(struct bytes text, const char *message)
{
    struct walk walk = walk_from(text);
    walk.message = message;
    walk_value(&walk);
    buf_deinit(&walk.path);
    return walk.found_line;
}

bool json_place_check_repeats(struct bytes text, bool (*may_repeat)(const char *key), size_t *line,
                              struct fault *fault)
{
    struct walk walk = walk_from(text);
    walk.may_repeat = may_repeat;
    bool ok = walk_value(&walk) ||
              fault_set(fault, FAULT_INVALID_INPUT, "%.*s: is given twice; merge the two",
                        BYTES_ARG(buf_bytes(&walk.path)));
    *line = walk.line;
    buf_deinit(&walk.path);
    return ok;
}

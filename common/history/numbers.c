#include "common/history/numbers.h"

#include <math.h>
#include <stdlib.h>

#include "common/text/jsonx.h"

enum { MAX_BARE_BYTES = 63 };

void history_figures_merge(struct history_figures *into, const struct history_figures *more)
{
    if (!into->count) {
        *into = *more;
        return;
    }
    /* A sum could overflow; weighted means cannot. */
    double share = (double)more->count / (double)(into->count + more->count);
    double mean = into->mean * (1 - share) + more->mean * share;
    into->count += more->count;
    into->min = more->min < into->min ? more->min : into->min;
    into->max = more->max > into->max ? more->max : into->max;
    into->mean = mean < into->min ? into->min : mean > into->max ? into->max : mean;
}

struct walk {
    history_number_fn *visit;
    void *context;
    struct buf field;
    size_t found;
};

static void offer(struct walk *walk, double value)
{
    if (!isfinite(value))
        return;
    walk->found++;
    walk->visit(walk->context, buf_bytes(&walk->field),
                &(struct history_figures){ 1, value, value, value });
}

static void append_key(struct buf *field, const char *key)
{
    for (; *key; key++) {
        if (*key == '.' || *key == '\\')
            buf_append(field, BYTES("\\"));
        *BUF_PUSH(field, char) = *key;
    }
}

static void descend(struct walk *walk, struct json_object *value, bool top)
{
    enum json_type type = json_object_get_type(value);
    if (walk->found == HISTORY_MAX_NUMBERS || walk->field.len > HISTORY_MAX_FIELD_BYTES)
        return;
    if (type == json_type_int || type == json_type_double) {
        offer(walk, json_object_get_double(value));
        return;
    }
    if (!top)
        buf_append(&walk->field, BYTES("."));
    size_t stem = walk->field.len;
    if (type == json_type_object) {
        json_object_object_foreach (value, key, member) {
            walk->field.len = stem;
            append_key(&walk->field, key);
            descend(walk, member, false);
        }
    }
    for (size_t i = 0; type == json_type_array && i < json_object_array_length(value); i++) {
        walk->field.len = stem;
        buf_printf(&walk->field, "%zu", i);
        descend(walk, json_object_array_get_idx(value, i), false);
    }
}

/* Firmware pads its numbers, and may send the NUL that ends its string. */
static struct bytes trimmed(struct bytes text)
{
    struct bytes padding = BYTES(" \t\r\n\0");
    if (bytes_starts_with(text, BYTES("\xEF\xBB\xBF")))
        text = bytes_skip(text, 3);
    while (text.len && bytes_has(padding, text.ptr[0]))
        text = bytes_skip(text, 1);
    while (text.len && bytes_has(padding, text.ptr[text.len - 1]))
        text.len--;
    return text;
}

/* Wider than JSON's numbers, as it takes "+5" and "07.50". */
static void read_bare(struct walk *walk, struct bytes text)
{
    char copy[MAX_BARE_BYTES + 1];
    char *end = NULL;
    if (text.len > MAX_BARE_BYTES)
        return;
    *bytes_put((uint8_t *)copy, text) = 0;
    if (strspn(copy, "0123456789+-.eE") != text.len)
        return;
    double value = strtod(copy, &end);
    if (!*end)
        offer(walk, value);
}

void history_numbers(struct bytes payload, history_number_fn *visit, void *context)
{
    struct walk walk = { .visit = visit, .context = context };
    struct bytes text = payload.len <= HISTORY_MAX_PARSED_BYTES ? trimmed(payload) : BYTES("");
    if (!text.len)
        return;
    if (text.ptr[0] != '{' && text.ptr[0] != '[') {
        read_bare(&walk, text);
        return;
    }
    struct fault ignored;
    struct json_object *json = jsonx_parse(text, &ignored);
    descend(&walk, json, true);
    json_object_put(json);
    buf_deinit(&walk.field);
}

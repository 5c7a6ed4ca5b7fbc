#include "common/access/placeholder.h"

#include "common/base/buf.h"

static struct placeholder take(struct bytes *rest, size_t width, struct placeholder found)
{
    *rest = bytes_skip(*rest, width);
    return found;
}

struct placeholder placeholder_next(struct bytes *rest)
{
    const uint8_t *start = rest->ptr;
    uint8_t letter = rest->len > 1 && start[0] == '$' ? start[1] : 0;
    if (letter == 'u')
        return take(rest, 2, (struct placeholder){ .kind = PLACEHOLDER_USERNAME });
    if (letter == 'c')
        return take(rest, 2, (struct placeholder){ .kind = PLACEHOLDER_CLIENT_ID });
    if (letter != '{')
        return take(rest, letter == '$' ? 2 : 1,
                    (struct placeholder){ PLACEHOLDER_NONE, bytes_of(start, 1) });
    const uint8_t *brace = memchr(start, '}', rest->len);
    size_t len = brace ? (size_t)(brace - start) - 2 : 0;
    return take(rest, brace ? len + 3 : rest->len,
                (struct placeholder){ PLACEHOLDER_ATTRIBUTE, bytes_of(start + 2, len) });
}

bool placeholder_check(struct bytes text, struct fault *fault)
{
    while (text.len) {
        struct placeholder next = placeholder_next(&text);
        if (next.kind != PLACEHOLDER_ATTRIBUTE)
            continue;
        if (!next.text.len)
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "\"${\" needs an attribute's name and \"}\"; for the two signs "
                             "themselves, write \"$${\"");
        if (!attribute_name_check(next.text, fault))
            return fault_within(fault, "within ${ }, ");
    }
    return true;
}

char *placeholder_escape_attributes(struct bytes text)
{
    struct buf out = { 0 };
    for (struct bytes rest = text; rest.len;) {
        size_t width = bytes_starts_with(rest, BYTES("$$")) ? 2 : 1;
        if (bytes_starts_with(rest, BYTES("${")))
            buf_append(&out, BYTES("$"));
        buf_append(&out, bytes_of(rest.ptr, width));
        rest = bytes_skip(rest, width);
    }
    char *escaped = out.len > text.len ? bytes_dup(buf_bytes(&out)) : NULL;
    buf_deinit(&out);
    return escaped;
}

static bool is_name_byte(uint8_t byte)
{
    return byte >= 0x80 || ((byte | ' ') >= 'a' && (byte | ' ') <= 'z') ||
           (byte >= '0' && byte <= '9') || bytes_has(BYTES("_-."), byte);
}

bool attribute_name_check(struct bytes name, struct fault *fault)
{
    size_t valid = 0;
    while (valid < name.len && is_name_byte(name.ptr[valid]))
        valid++;
    if (!name.len || valid < name.len || name.len > ATTRIBUTE_NAME_MAX_BYTES ||
        !bytes_is_text(name))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "an attribute's name must be 1 to %d bytes of letters, digits, _, - and .",
                         ATTRIBUTE_NAME_MAX_BYTES);
    /* Other brokers spell $u and $c like this, and such a rule would quietly match nothing. */
    if (attribute_name_compare(name, BYTES("username")) == 0 ||
        attribute_name_compare(name, BYTES("clientid")) == 0)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "%.*s is no attribute: the user name is $u, and the client id is $c",
                         BYTES_ARG(name));
    return true;
}

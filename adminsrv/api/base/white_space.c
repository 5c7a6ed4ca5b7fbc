#include "adminsrv/api/base/white_space.h"

#include <stdlib.h>

#include "common/base/mem.h"

/* Unicode's White_Space, and the spaces without width that pages and editors leave behind. */
static const struct {
    const char *utf8;
    unsigned code;
} spaces[] = {
    { "\x09", 0x0009 },         { "\x0a", 0x000A },         { "\x0b", 0x000B },
    { "\x0c", 0x000C },         { "\x0d", 0x000D },         { "\x20", 0x0020 },
    { "\xc2\x85", 0x0085 },     { "\xc2\xa0", 0x00A0 },     { "\xe1\x9a\x80", 0x1680 },
    { "\xe2\x80\x80", 0x2000 }, { "\xe2\x80\x81", 0x2001 }, { "\xe2\x80\x82", 0x2002 },
    { "\xe2\x80\x83", 0x2003 }, { "\xe2\x80\x84", 0x2004 }, { "\xe2\x80\x85", 0x2005 },
    { "\xe2\x80\x86", 0x2006 }, { "\xe2\x80\x87", 0x2007 }, { "\xe2\x80\x88", 0x2008 },
    { "\xe2\x80\x89", 0x2009 }, { "\xe2\x80\x8a", 0x200A }, { "\xe2\x80\x8b", 0x200B },
    { "\xe2\x80\xa8", 0x2028 }, { "\xe2\x80\xa9", 0x2029 }, { "\xe2\x80\xaf", 0x202F },
    { "\xe2\x81\x9f", 0x205F }, { "\xe2\x81\xa0", 0x2060 }, { "\xe3\x80\x80", 0x3000 },
    { "\xef\xbb\xbf", 0xFEFF },
};

static const char *const name_keys[] = {
    "username",     "name",    "clientId", "filter",    "destination", "localPrefix",
    "remotePrefix", "from",    "to",       "issuer",    "audience",    "usernameClaim",
    "host",         "address", "groups",   "clientIds", "attributes",
};

bool adm_check_trimmed(struct bytes text, struct fault *fault)
{
    for (size_t i = 0; i < ARRAY_LEN(spaces); i++) {
        struct bytes space = bytes_str(spaces[i].utf8);
        bool ends =
            text.len >= space.len && bytes_equal(bytes_skip(text, text.len - space.len), space);
        if (ends || bytes_starts_with(text, space))
            return fault_set(fault, FAULT_INVALID_INPUT, "%s with white space (U+%04X); remove it",
                             ends ? "ends" : "starts", spaces[i].code);
    }
    return true;
}

static bool holds_names(const char *key)
{
    for (size_t i = 0; i < ARRAY_LEN(name_keys); i++) {
        if (strcmp(name_keys[i], key) == 0)
            return true;
    }
    return false;
}

/* The stored resource is walked first, to learn its untrimmed names, and then the body. */
struct walk {
    struct json_object *known; /* has the key "KEY=NAME" for each */
    bool learning;
    struct json_object *root;
    struct fault *fault;
};

static bool visit_text(const struct walk *walk, const char *key, struct json_object *value)
{
    if (!holds_names(key) || adm_check_trimmed(jsonx_bytes(value), walk->fault))
        return true;
    char *entry = mem_printf("%s=%s", key, json_object_get_string(value));
    if (walk->learning)
        jsonx_set_bool(walk->known, entry, true);
    bool known = jsonx_get(walk->known, entry) != NULL;
    free(entry);
    return known || fault_within(walk->fault, ": ");
}

/* key is that of value, or of the array or the attributes that hold it. */
static bool visit(const struct walk *walk, const char *key, struct json_object *value)
{
    if (json_object_is_type(value, json_type_string))
        return visit_text(walk, key, value);
    if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++) {
            if (!visit(walk, key, json_object_array_get_idx(value, i)))
                return fault_within(walk->fault, "[%zu]", i);
        }
    } else if (json_object_is_type(value, json_type_object)) {
        json_object_object_foreach (value, inner_key, inner) {
            if (!visit(walk, strcmp(key, "attributes") == 0 ? key : inner_key, inner))
                return fault_within(walk->fault, "%s%.100s", value == walk->root ? "" : ".",
                                    inner_key);
        }
    }
    return true;
}

bool adm_check_new_names(struct json_object *body, struct json_object *stored, struct fault *fault)
{
    struct walk walk = { .known = json_object_new_object(), .learning = true, .fault = fault };
    visit(&walk, "", stored);
    walk.learning = false;
    walk.root = body;
    bool valid = visit(&walk, "", body);
    json_object_put(walk.known);
    return valid;
}

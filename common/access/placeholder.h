/* The placeholders of filters and client id patterns: $u, $c and ${attribute}, and $$ for a dollar
 * sign. Any other '$' stands for itself. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/fault.h"

enum { ATTRIBUTE_NAME_MAX_BYTES = 64 };

enum placeholder_kind {
    PLACEHOLDER_NONE, /* one byte that stands for itself */
    PLACEHOLDER_USERNAME,
    PLACEHOLDER_CLIENT_ID,
    PLACEHOLDER_ATTRIBUTE,
};

struct placeholder {
    enum placeholder_kind kind;
    struct bytes text; /* that byte, or the attribute's name */
};

/* Takes the next byte or placeholder off *rest, which is not empty. A "${" that is never closed
 * reads as an attribute without a name. */
struct placeholder placeholder_next(struct bytes *rest);
/* Refuses a "${" that names no attribute: a deny rule with such a slip would deny nothing. */
bool placeholder_check(struct bytes text, struct fault *fault);
/* For a text from before there were attributes: a copy in which "${" stands for itself, released
 * with free(). NULL if the text can stay as it is. */
char *placeholder_escape_attributes(struct bytes text);

bool attribute_name_check(struct bytes name, struct fault *fault);

/* ASCII letter case does not count. */
static inline int attribute_name_compare(struct bytes a, struct bytes b)
{
    for (size_t i = 0; i < a.len && i < b.len; i++) {
        int x = a.ptr[i] >= 'A' && a.ptr[i] <= 'Z' ? a.ptr[i] | ' ' : a.ptr[i];
        int y = b.ptr[i] >= 'A' && b.ptr[i] <= 'Z' ? b.ptr[i] | ' ' : b.ptr[i];
        if (x != y)
            return x - y;
    }
    return (a.len > b.len) - (a.len < b.len);
}

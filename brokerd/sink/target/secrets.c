#include "brokerd/sink/target/secrets.h"

#include <string.h>

/* Shorter parts are words such as "api" or "write", which a complaint needs. */
enum { MIN_SECRET_BYTES = 6 };

/* Of a query's parameter, or of a placeholder. */
static bool is_name(char before, char after)
{
    return ((before == '?' || before == '&') && after == '=') || (before == '{' && after == '}');
}

/* The length of the longest part of setting that text starts with, or 0. */
static size_t quoted_length(const char *setting, struct bytes text, bool is_cut)
{
    size_t longest = 0;
    for (const char *at = setting; *at;) {
        size_t len = strcspn(at, "/?&=#:@ ,;\"${}");
        struct bytes part = bytes_of(at, is_cut && text.len < len ? text.len : len);
        if (len >= MIN_SECRET_BYTES && part.len > longest && bytes_starts_with(text, part) &&
            !(at > setting && is_name(at[-1], at[len])))
            longest = part.len;
        at += len ? len : 1;
    }
    return longest;
}

void bk_secrets_mask(const struct sink_http *http, struct bytes reply, bool is_cut, struct buf *out)
{
    while (reply.len) {
        size_t len = quoted_length(http->url, reply, is_cut);
        for (size_t i = 0; i < http->headers.count; i++) {
            size_t in_header = quoted_length(http->headers.items[i].value, reply, is_cut);
            len = in_header > len ? in_header : len;
        }
        buf_append(out, len ? BYTES("********") : bytes_of(reply.ptr, 1));
        reply = bytes_skip(reply, len ? len : 1);
    }
}

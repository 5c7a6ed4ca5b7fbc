/* Topic names and filters (MQTT 5.0 section 4.7). Callers have checked the encoding with
 * bytes_is_text(). */
#pragma once

#include "common/base/bytes.h"

enum { TOPIC_MAX_LEN = 65535 };

/* 1 to TOPIC_MAX_LEN bytes, without wildcards. */
bool topic_name_valid(struct bytes name);
/* 1 to TOPIC_MAX_LEN bytes; '+' and '#' fill their levels, and '#' is the last. */
bool topic_filter_valid(struct bytes filter);
bool topic_has_wildcard(struct bytes filter);
size_t topic_level_count(struct bytes topic);

/* Both are valid. A leading wildcard does not cover a name that starts with '$'. */
bool topic_matches(struct bytes filter, struct bytes name);

/* Splits "$share/group/filter". Any other text is all filter, with an empty group. False where
 * it starts with "$share/" but the group or the filter is empty, or the group holds a wildcard. */
bool topic_split_share(struct bytes text, struct bytes *group, struct bytes *filter);

/* Takes the next level off *rest, which starts as the whole topic (not NULL); after the last,
 * rest->ptr is NULL and the next call returns false. */
static inline bool topic_next_level(struct bytes *rest, struct bytes *level)
{
    if (!rest->ptr)
        return false;
    size_t len = 0;
    while (len < rest->len && rest->ptr[len] != '/')
        len++;
    *level = bytes_of(rest->ptr, len);
    *rest = len < rest->len ? bytes_skip(*rest, len + 1) : bytes_of(NULL, 0);
    return true;
}

/* Whether a topic, or a filter by its own letters, lies in the branch that tells of every client's
 * coming and going. */
static inline bool topic_in_presence(struct bytes topic)
{
    struct bytes root = BYTES("$SYS/brokers");
    return bytes_starts_with(topic, root) && (topic.len == root.len || topic.ptr[root.len] == '/');
}

/* Whether a valid filter matches any topic of that branch. */
static inline bool topic_may_match_presence(struct bytes filter)
{
    return topic_in_presence(filter) || bytes_starts_with(filter, BYTES("$SYS/+")) ||
           bytes_equal(filter, BYTES("$SYS/#"));
}

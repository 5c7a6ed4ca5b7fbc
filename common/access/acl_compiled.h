/* The compiled form of a list, and the matcher that acl_check() and acl_reach() share. Private to
 * the acl*.c files and their tests. */
#pragma once

#include "common/access/acl.h"
#include "common/containers/table.h"

/* In a pattern these stand for the placeholders. Neither occurs in UTF-8. */
enum { ACL_MARK_USERNAME = 0xFD, ACL_MARK_CLIENT_ID = 0xFE };
enum { ACL_NO_PLACEHOLDER = UINT32_MAX };

/* A filter with its placeholders as single bytes and without its final '#'. */
struct acl_pattern {
    struct bytes text;
    bool open;          /* a '#' followed; text is then empty or ends with '/' */
    bool covers_dollar; /* even a leading wildcard matches '$' topics */
};

struct acl_entry {
    struct acl_pattern pattern;
    /* Where the first level with each placeholder starts in the pattern, or ACL_NO_PLACEHOLDER. */
    uint32_t username_level;
    uint32_t client_id_level;
    uint8_t checked_access; /* the directions in which it can match a topic */
    bool names_filter;      /* exact, with wildcards */
    struct acl_rule rule;
};

/* One allocation: the entries are followed by their texts. */
struct acl {
    struct table_node interned;
    size_t references;
    size_t size;
    bool superuser;
    size_t depth; /* the most levels in any rule */
    size_t count;
    struct acl_entry entries[];
};

static inline bool acl_entry_applies(const struct acl_entry *entry,
                                     const struct acl_request *request)
{
    return (entry->checked_access & request->access) && (entry->rule.qos_set >> request->qos & 1) &&
           (request->access == ACL_READ || (entry->rule.retain_set >> request->retain & 1));
}

static inline struct bytes acl_placeholder_value(const struct acl_subject *subject, uint8_t mark)
{
    return mark == ACL_MARK_USERNAME ? subject->username : subject->client_id;
}

static inline bool acl_value_spans_levels(struct bytes value)
{
    for (size_t i = 0; i < value.len; i++) {
        uint8_t byte = value.ptr[i];
        if (byte <= '/' && (byte == '/' || byte == '+' || byte == '#'))
            return true;
    }
    return false;
}

/* The pattern that entry has for this client; false if the client skips it. A value that could
 * change the filter's shape never widens a right: it voids an allow, and turns its level of a deny
 * into '#'. */
static inline bool acl_entry_bind(const struct acl_entry *entry, const struct acl_subject *subject,
                                  struct acl_pattern *out)
{
    *out = entry->pattern;
    bool uses_username = entry->username_level != ACL_NO_PLACEHOLDER;
    bool uses_client_id = entry->client_id_level != ACL_NO_PLACEHOLDER;
    if (!uses_username && !uses_client_id)
        return true;
    if ((uses_username && !subject->username.len) || (uses_client_id && !subject->client_id.len))
        return false;

    uint32_t cut = ACL_NO_PLACEHOLDER;
    if (uses_username && acl_value_spans_levels(subject->username))
        cut = entry->username_level;
    if (entry->client_id_level < cut && acl_value_spans_levels(subject->client_id))
        cut = entry->client_id_level;
    uint8_t first = out->text.ptr[0];
    if (first >= ACL_MARK_USERNAME && acl_placeholder_value(subject, first).ptr[0] == '$') {
        first = '$';
        cut = 0;
    }
    if (cut == ACL_NO_PLACEHOLDER)
        return true;
    *out = (struct acl_pattern){ bytes_of(out->text.ptr, cut), true, first == '$' };
    return !entry->rule.allow;
}

static inline bool acl_pattern_matches(const struct acl_pattern *pattern,
                                       const struct acl_subject *subject, struct bytes topic)
{
    const uint8_t *want = pattern->text.ptr;
    const uint8_t *want_end = want + pattern->text.len;
    const uint8_t *at = topic.ptr;
    const uint8_t *end = at + topic.len;
    if (*at == '$' && (want == want_end || *want == '+') && !pattern->covers_dollar)
        return false;

    while (want < want_end) {
        uint8_t byte = *want++;
        if (byte == '+') {
            const uint8_t *slash = memchr(at, '/', (size_t)(end - at));
            at = slash ? slash : end;
        } else if (byte >= ACL_MARK_USERNAME) {
            struct bytes value = acl_placeholder_value(subject, byte);
            if (!bytes_starts_with(bytes_of(at, (size_t)(end - at)), value))
                return false;
            at += value.len;
        } else if (at == end) {
            return pattern->open && want == want_end; /* "a/#" covers "a" */
        } else if (*at++ != byte) {
            return false;
        }
    }
    return pattern->open || at == end;
}

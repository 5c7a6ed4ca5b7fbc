/* Matching one rule for one client, as acl_check() and acl_reach() both do. Private to them. */
#pragma once

#include "common/access/acl_compiled.h"
#include "common/access/rights.h"
#include "common/mqtt/topic.h"

static inline bool acl_entry_applies(const struct acl_entry *entry,
                                     const struct acl_request *request)
{
    return (entry->checked_access & request->access) && (entry->rule.qos_set >> request->qos & 1) &&
           (request->access == ACL_READ || (entry->rule.retain_set >> request->retain & 1));
}

/* The value of the placeholder at *at in a pattern, and *at moves past that. */
static inline struct bytes acl_take_value(const struct acl_subject *subject, const uint8_t **at)
{
    uint8_t mark = *(*at)++;
    if (mark != ACL_MARK_ATTRIBUTE)
        return mark == ACL_MARK_USERNAME ? subject->username : subject->client_id;
    struct bytes name = bytes_of(*at + 1, **at);
    *at = name.ptr + name.len;
    return rights_attribute(subject->rights, name);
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
 * into '#'. So does a missing attribute, which might have been anything. */
static inline bool acl_entry_bind(const struct acl_entry *entry, const struct acl_subject *subject,
                                  struct acl_pattern *out)
{
    *out = entry->pattern;
    if (entry->placeholder_level == ACL_NO_PLACEHOLDER)
        return true;
    const uint8_t *start = out->text.ptr;
    const uint8_t *level = start + entry->placeholder_level;
    const uint8_t *cut = NULL;
    bool may_be_dollar = *start == '$';
    for (const uint8_t *at = level; at < start + out->text.len;) {
        if (*at < ACL_FIRST_MARK) {
            level = *at++ == '/' ? at : level;
            continue;
        }
        bool leads = at == start;
        bool is_attribute = *at == ACL_MARK_ATTRIBUTE;
        struct bytes value = acl_take_value(subject, &at);
        if (!value.len && !is_attribute)
            return false;
        bool unsafe = !value.len || (leads && value.ptr[0] == '$');
        may_be_dollar |= leads && unsafe;
        if (!cut && (unsafe || acl_value_spans_levels(value)))
            cut = level;
    }
    if (!cut)
        return true;
    *out =
        (struct acl_pattern){ bytes_of(start, (size_t)(cut - start)), true, may_be_dollar, false };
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
    if (pattern->skips_presence && topic_in_presence(topic))
        return false;

    while (want < want_end) {
        if (*want >= ACL_FIRST_MARK) {
            struct bytes value = acl_take_value(subject, &want);
            if (!bytes_starts_with(bytes_of(at, (size_t)(end - at)), value))
                return false;
            at += value.len;
            continue;
        }
        uint8_t byte = *want++;
        if (byte == '+') {
            const uint8_t *slash = memchr(at, '/', (size_t)(end - at));
            at = slash ? slash : end;
        } else if (at == end) {
            return pattern->open && want == want_end; /* "a/#" covers "a" */
        } else if (*at++ != byte) {
            return false;
        }
    }
    return pattern->open || at == end;
}

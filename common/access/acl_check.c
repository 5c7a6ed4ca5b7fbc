#include "common/access/acl_check.h"

#include "common/access/acl_match.h"
#include "common/access/subject.h"
#include "common/mqtt/topic.h"

/* branch ends with '/', and up to eight bytes before that are known to match. */
static inline bool is_in_branch(struct bytes topic, struct bytes branch)
{
    size_t len = branch.len - 1;
    return (topic.len == len || (topic.len > len && topic.ptr[len] == '/')) &&
           (len <= 8 || memcmp(topic.ptr + 8, branch.ptr + 8, len - 8) == 0);
}

static inline bool decides(const struct acl_entry *entry, const struct acl_subject *subject,
                           const struct acl_request *request, uint64_t first_bytes)
{
    struct acl_pattern pattern;
    if ((first_bytes & entry->first_mask) != entry->first_bytes ||
        !acl_entry_applies(entry, request))
        return false;
    if (entry->is_branch)
        return is_in_branch(request->topic, entry->pattern.text);
    if (entry->placeholder_level == ACL_NO_PLACEHOLDER)
        return acl_pattern_matches(&entry->pattern, subject, request->topic);
    /* Binding can only void an allow, so most need none. */
    if (entry->rule.allow)
        return acl_pattern_matches(&entry->pattern, subject, request->topic) &&
               acl_entry_bind(entry, subject, &pattern);
    return acl_entry_bind(entry, subject, &pattern) &&
           acl_pattern_matches(&pattern, subject, request->topic);
}

/* These two return the count of rules if none matches. */
static size_t scan(const struct acl *acl, const struct acl_subject *subject,
                   const struct acl_request *request)
{
    uint64_t first_bytes = acl_first_bytes(request->topic);
    size_t i = 0;
    while (i < acl->count && !decides(&acl->entries[i], subject, request, first_bytes))
        i++;
    return i;
}

/* Tries only the rules that are filed under none of the topic's levels, its first, its first two,
 * and so on. */
static size_t look_up(const struct acl *acl, const struct acl_subject *subject,
                      const struct acl_request *request)
{
    uint64_t first_bytes = acl_first_bytes(request->topic);
    size_t first = acl->count;
    uint64_t hash = 0;
    struct bytes rest = request->topic;
    for (size_t depth = 0;; depth++) {
        for (size_t i = acl->buckets[hash & acl->bucket_mask]; i < first;
             i = acl->entries[i].next_in_bucket) {
            if (decides(&acl->entries[i], subject, request, first_bytes))
                first = i;
        }
        struct bytes level;
        if (depth == acl->depth || !topic_next_level(&rest, &level))
            return first;
        hash = bytes_hash(level, hash);
    }
}

struct acl_verdict acl_check(const struct acl_subject *subject, const struct acl_request *request)
{
    struct subject_walk walk = { .subject = subject };
    while (request->topic.len && subject_walk_next(&walk)) {
        const struct acl *acl = walk.list;
        if (!acl)
            continue;
        size_t i = acl->buckets ? look_up(acl, subject, request) : scan(acl, subject, request);
        if (i < acl->count)
            return (struct acl_verdict){ acl->entries[i].rule.allow, acl, i };
    }
    return (struct acl_verdict){ .allowed = false };
}

/* Lists are compiled once, and interned. */
#include "common/access/acl.h"

#include <stdlib.h>

#include "common/access/acl_compiled.h"
#include "common/access/placeholder.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"

/* Up to this many rules, trying each is as quick as hashing the topic. */
enum { SHORT_LIST = 16 };

static struct table all_lists;

static uint64_t options_of(const struct acl_rule *rule)
{
    return (uint64_t)rule->access | (uint64_t)rule->qos_set << 8 |
           (uint64_t)rule->retain_set << 16 | (uint64_t)rule->allow << 24 |
           (uint64_t)rule->exact << 25;
}

static bool same_rules(const struct interned *first, const struct interned *second)
{
    const struct acl *a = CONTAINER_OF(first, struct acl, interned);
    const struct acl *b = CONTAINER_OF(second, struct acl, interned);
    if (a->count != b->count || a->superuser != b->superuser)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct acl_rule *x = &a->entries[i].rule;
        const struct acl_rule *y = &b->entries[i].rule;
        if (options_of(x) != options_of(y) || !bytes_equal(x->filter, y->filter))
            return false;
    }
    return true;
}

/* Takes fresh, and returns a reference to it or to its equal. */
static struct acl *intern(struct acl *fresh)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < fresh->count; i++) {
        const struct acl_rule *rule = &fresh->entries[i].rule;
        hash = bytes_hash(rule->filter, hash ^ options_of(rule));
    }

    struct interned *kept = interned_add(&all_lists, &fresh->interned, hash, same_rules);
    if (kept != &fresh->interned)
        free(fresh);
    return CONTAINER_OF(kept, struct acl, interned);
}

/* Writes the pattern of entry's rule to out, which has room for the filter. */
static void compile_pattern(struct acl_entry *entry, uint8_t *out)
{
    static const uint8_t marks[] = { [PLACEHOLDER_USERNAME] = ACL_MARK_USERNAME,
                                     [PLACEHOLDER_CLIENT_ID] = ACL_MARK_CLIENT_ID,
                                     [PLACEHOLDER_ATTRIBUTE] = ACL_MARK_ATTRIBUTE };
    struct bytes rest = entry->rule.filter;
    uint8_t *end = entry->rule.exact ? bytes_put(out, rest) : out;
    uint32_t level = 0;
    entry->placeholder_level = ACL_NO_PLACEHOLDER;
    while (rest.len && !entry->rule.exact) {
        struct placeholder next = placeholder_next(&rest);
        if (next.kind != PLACEHOLDER_NONE) {
            *end++ = marks[next.kind];
            if (level < entry->placeholder_level)
                entry->placeholder_level = level;
        }
        if (next.kind == PLACEHOLDER_ATTRIBUTE)
            *end++ = (uint8_t)next.text.len;
        end = bytes_put(end, next.text);
        if (bytes_equal(next.text, BYTES("/")))
            level = (uint32_t)(end - out);
    }
    size_t len = (size_t)(end - out);
    bool open = len > 0 && out[len - 1] == '#';
    entry->pattern = (struct acl_pattern){ .text = bytes_of(out, len - open), .open = open };
    entry->pattern.skips_presence = entry->rule.allow &&
                                    bytes_starts_with(entry->pattern.text, BYTES("$")) &&
                                    !topic_in_presence(entry->pattern.text);
}

static void note_first_bytes(struct acl_entry *entry)
{
    struct bytes plain = entry->pattern.text;
    size_t len = 0;
    while (len < plain.len && len < entry->placeholder_level && plain.ptr[len] != '+')
        len++;
    entry->is_branch = len && len == plain.len && entry->pattern.open && plain.ptr[0] != '$';
    plain.len = len - (len && plain.ptr[len - 1] == '/'); /* "a/#" covers "a" */
    entry->first_bytes = acl_first_bytes(plain);
    memset(&entry->first_mask, 0xFF, plain.len < 8 ? plain.len : 8);
}

/* Of the levels that every topic which it matches starts with, whoever the client is. */
static uint64_t hash_plain_levels(const struct acl_entry *entry)
{
    struct bytes rest = entry->pattern.text;
    bool whole = !entry->pattern.open && entry->placeholder_level == ACL_NO_PLACEHOLDER;
    if (entry->placeholder_level != ACL_NO_PLACEHOLDER)
        rest.len = entry->placeholder_level;
    uint64_t hash = 0;
    for (struct bytes level;
         topic_next_level(&rest, &level) && (rest.ptr || whole) && !bytes_equal(level, BYTES("+"));)
        hash = bytes_hash(level, hash);
    return hash;
}

static void fill_buckets(struct acl *acl, size_t bucket_count)
{
    acl->buckets = (uint16_t *)&acl->entries[acl->count];
    acl->bucket_mask = (uint32_t)bucket_count - 1;
    for (size_t i = 0; i < bucket_count; i++)
        acl->buckets[i] = (uint16_t)acl->count;
    for (size_t i = acl->count; i-- > 0;) {
        uint16_t *bucket = &acl->buckets[hash_plain_levels(&acl->entries[i]) & acl->bucket_mask];
        acl->entries[i].next_in_bucket = *bucket;
        *bucket = (uint16_t)i;
    }
}

static struct acl *compile(const struct acl_rule *rules, size_t count)
{
    size_t bucket_count = count > SHORT_LIST;
    while (bucket_count && bucket_count < 2 * count)
        bucket_count *= 2;
    size_t size =
        sizeof(struct acl) + count * sizeof(struct acl_entry) + bucket_count * sizeof(uint16_t);
    for (size_t i = 0; i < count; i++)
        size += 2 * rules[i].filter.len;
    struct acl *acl = mem_zalloc(size);
    acl->size = size;
    acl->count = count;

    uint8_t *texts = (uint8_t *)&acl->entries[count] + bucket_count * sizeof(uint16_t);
    for (size_t i = 0; i < count; i++) {
        struct acl_entry *entry = &acl->entries[i];
        struct bytes filter = rules[i].filter;
        entry->rule = rules[i];
        entry->rule.filter.ptr = texts;
        texts = bytes_put(texts, filter);
        compile_pattern(entry, texts);
        note_first_bytes(entry);
        texts += filter.len;

        /* No topic is spelled with wildcards, so such a rule is about subscribing. What it lets a
         * client subscribe to, it must also let through on delivery. */
        entry->names_filter = rules[i].exact && topic_has_wildcard(filter);
        entry->checked_access = rules[i].access;
        if (entry->names_filter)
            entry->checked_access &= rules[i].allow ? ACL_READ : 0;
        entry->about_joining = bytes_starts_with(entry->pattern.text, BYTES("$share/"));
        acl->about_joining |= entry->about_joining;

        size_t depth = topic_level_count(filter);
        acl->depth = depth > acl->depth ? depth : acl->depth;
    }
    if (bucket_count)
        fill_buckets(acl, bucket_count);
    return acl;
}

bool acl_new(const struct acl_rule *rules, size_t count, struct acl **out, struct fault *fault)
{
    for (size_t i = 0; i < count; i++) {
        if (!bytes_is_text(rules[i].filter) || !topic_filter_valid(rules[i].filter))
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "[%zu].filter: must be a topic filter of 1 to %d bytes, in which + "
                             "and # fill their levels and # comes last",
                             i, TOPIC_MAX_LEN);
        if (!rules[i].exact && !placeholder_check(rules[i].filter, fault))
            return fault_within(fault, "[%zu].filter: ", i);
    }
    if (count > ACL_MAX_RULES)
        return fault_set(fault, FAULT_INVALID_INPUT, "[%d]: a list holds at most %d rules",
                         ACL_MAX_RULES, ACL_MAX_RULES);
    *out = count ? intern(compile(rules, count)) : NULL;
    return true;
}

struct acl *acl_superuser(void)
{
    const struct acl_rule everything = { .filter = BYTES("#"),
                                         .access = ACL_READ | ACL_WRITE,
                                         .allow = true,
                                         .qos_set = ACL_ANY_QOS,
                                         .retain_set = ACL_ANY_RETAIN };
    struct acl *acl = compile(&everything, 1);
    acl->superuser = true;
    acl->about_joining = acl->entries[0].about_joining = true;
    acl->entries[0].pattern.covers_dollar = true;
    return intern(acl);
}

bool acl_is_superuser(const struct acl *acl)
{
    return acl && acl->superuser;
}

struct acl *acl_ref(struct acl *acl)
{
    if (acl)
        interned_ref(&acl->interned);
    return acl;
}

void acl_unref(struct acl *acl)
{
    if (acl && interned_unref(&all_lists, &acl->interned))
        free(acl);
}

size_t acl_size(const struct acl *acl)
{
    return acl ? acl->size : 0;
}

bool acl_denies_any(const struct acl *acl)
{
    for (size_t i = 0; acl && i < acl->count; i++) {
        if (!acl->entries[i].rule.allow)
            return true;
    }
    return false;
}

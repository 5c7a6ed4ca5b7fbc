/* Lists are compiled once and interned, so a fleet whose users all have the same rules shares one
 * list, and comparing two lists is comparing two pointers. */
#include "common/access/acl.h"

#include <stdlib.h>
#include <uv.h>

#include "common/access/acl_compiled.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"

/* The lock also guards every list's count of references. */
static struct table interned;
static uv_mutex_t interned_lock;

__attribute__((constructor)) static void init_interned_lock(void)
{
    if (uv_mutex_init(&interned_lock) != 0)
        abort();
}

static uint64_t options_of(const struct acl_rule *rule)
{
    return (uint64_t)rule->access | (uint64_t)rule->qos_set << 8 |
           (uint64_t)rule->retain_set << 16 | (uint64_t)rule->allow << 24 |
           (uint64_t)rule->exact << 25;
}

static bool same_rules(const struct acl *a, const struct acl *b)
{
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

    uv_mutex_lock(&interned_lock);
    struct table_node *node = table_find(&interned, hash);
    while (node && !same_rules(CONTAINER_OF(node, struct acl, interned), fresh))
        node = table_find_next(node);
    struct acl *acl = node ? CONTAINER_OF(node, struct acl, interned) : fresh;
    if (!node)
        table_insert(&interned, &fresh->interned, hash);
    acl->references++;
    uv_mutex_unlock(&interned_lock);

    if (node)
        free(fresh);
    return acl;
}

/* The pattern byte that the text starts with, and in *width how much of the text it stands for. */
static uint8_t next_symbol(struct bytes text, bool exact, size_t *width)
{
    uint8_t letter = !exact && text.len > 1 && text.ptr[0] == '$' ? text.ptr[1] : 0;
    *width = letter == 'u' || letter == 'c' || letter == '$' ? 2 : 1;
    if (letter == 'u')
        return ACL_MARK_USERNAME;
    return letter == 'c' ? ACL_MARK_CLIENT_ID : text.ptr[0];
}

/* Writes the pattern of entry's rule to out, which has room for the filter. */
static void compile_pattern(struct acl_entry *entry, uint8_t *out)
{
    uint32_t len = 0;
    uint32_t level = 0;
    entry->username_level = ACL_NO_PLACEHOLDER;
    entry->client_id_level = ACL_NO_PLACEHOLDER;
    for (struct bytes rest = entry->rule.filter; rest.len;) {
        size_t width;
        uint8_t symbol = next_symbol(rest, entry->rule.exact, &width);
        rest = bytes_skip(rest, width);
        out[len++] = symbol;
        if (symbol == '/')
            level = len;
        else if (symbol == ACL_MARK_USERNAME && level < entry->username_level)
            entry->username_level = level;
        else if (symbol == ACL_MARK_CLIENT_ID && level < entry->client_id_level)
            entry->client_id_level = level;
    }
    bool open = len > 0 && out[len - 1] == '#';
    entry->pattern = (struct acl_pattern){ .text = bytes_of(out, len - open), .open = open };
}

static struct acl *compile(const struct acl_rule *rules, size_t count)
{
    size_t size = sizeof(struct acl) + count * sizeof(struct acl_entry);
    for (size_t i = 0; i < count; i++)
        size += 2 * rules[i].filter.len;
    struct acl *acl = mem_zalloc(size);
    acl->size = size;
    acl->count = count;

    uint8_t *texts = (uint8_t *)&acl->entries[count];
    for (size_t i = 0; i < count; i++) {
        struct acl_entry *entry = &acl->entries[i];
        struct bytes filter = rules[i].filter;
        entry->rule = rules[i];
        entry->rule.filter.ptr = texts;
        texts = bytes_put(texts, filter);
        compile_pattern(entry, texts);
        texts += filter.len;

        /* No topic is spelled with wildcards, so such a rule is about subscribing. What it lets a
         * client subscribe to, it must also let through on delivery. */
        entry->names_filter = rules[i].exact && topic_has_wildcard(filter);
        entry->checked_access = rules[i].access;
        if (entry->names_filter)
            entry->checked_access &= rules[i].allow ? ACL_READ : 0;

        size_t depth = topic_level_count(filter);
        acl->depth = depth > acl->depth ? depth : acl->depth;
    }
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
    acl->entries[0].pattern.covers_dollar = true;
    return intern(acl);
}

bool acl_is_superuser(const struct acl *acl)
{
    return acl && acl->superuser;
}

struct acl *acl_ref(struct acl *acl)
{
    if (acl) {
        uv_mutex_lock(&interned_lock);
        acl->references++;
        uv_mutex_unlock(&interned_lock);
    }
    return acl;
}

void acl_unref(struct acl *acl)
{
    if (!acl)
        return;
    uv_mutex_lock(&interned_lock);
    bool last = --acl->references == 0;
    if (last)
        table_remove(&interned, &acl->interned);
    uv_mutex_unlock(&interned_lock);
    if (last)
        free(acl);
}

bool acl_equal(const struct acl *a, const struct acl *b)
{
    return a == b;
}

size_t acl_size(const struct acl *acl)
{
    return acl ? acl->size : 0;
}

struct acl_verdict acl_check(const struct acl_subject *subject, const struct acl_request *request)
{
    const struct acl *const lists[] = { subject->own, subject->shared };
    for (size_t n = 0; n < ARRAY_LEN(lists) && request->topic.len; n++) {
        for (size_t i = 0; lists[n] && i < lists[n]->count; i++) {
            const struct acl_entry *entry = &lists[n]->entries[i];
            struct acl_pattern pattern;
            if (acl_entry_applies(entry, request) && acl_entry_bind(entry, subject, &pattern) &&
                acl_pattern_matches(&pattern, subject, request->topic))
                return (struct acl_verdict){ entry->rule.allow, lists[n], i };
        }
    }
    return (struct acl_verdict){ .allowed = false };
}

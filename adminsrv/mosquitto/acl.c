/* The ACL file. Whatever the order of its lines, Mosquitto tries a client's own denials, its own
 * allowances, the denying patterns and the allowing patterns, and then refuses. Our rules decide
 * by first match, a client's own before the shared ones, so that order gives the same decisions. */
#include "adminsrv/mosquitto/acl.h"

#include <stdlib.h>

#include "adminsrv/mosquitto/rules.h"
#include "adminsrv/mosquitto/text.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/model/base/checks.h"

struct reader {
    struct mosq_import *import;
    struct mosq_line line;
    struct bytes user;
    size_t doubtful_since; /* a bad line that may have been meant to start another user's block */
    bool has_patterns;
};

static const char *const accesses[] = {
    [0] = "deny",
    [ACL_READ] = "read",
    [ACL_WRITE] = "write",
    [ACL_READ | ACL_WRITE] = "readwrite",
};

static bool is_access(struct bytes word)
{
    return adm_mosq_is_among(word, "read write readwrite deny");
}

static bool is_placeholder(struct bytes text)
{
    return bytes_starts_with(text, BYTES("%u")) || bytes_starts_with(text, BYTES("%c"));
}

/* Whether text holds %u or %c: at all, or with something else in the same level. */
static bool has_placeholder(struct bytes filter, bool within_level)
{
    struct bytes level;
    while (topic_next_level(&filter, &level)) {
        for (size_t i = 0; i < level.len; i++) {
            if (is_placeholder(bytes_skip(level, i)) && (!within_level || level.len > 2))
                return true;
        }
    }
    return false;
}

static bool read_access(struct reader *r, struct mosq_rule *rule)
{
    struct bytes word = adm_mosq_word(&r->line.text);
    rule->filter = r->line.text.len ? r->line.text : word;
    rule->access = ACL_READ | ACL_WRITE;
    if (!r->line.text.len) {
        if (is_access(word))
            adm_mosq_note(
                r->import, MOSQ_WARNING, &r->line,
                "no filter follows, so as in Mosquitto this allows a topic that is named \"%.*s\"",
                BYTES_ARG(word));
        return true;
    }
    for (size_t i = 0; i < ARRAY_LEN(accesses); i++) {
        if (adm_mosq_is(word, accesses[i]))
            rule->access = (uint8_t)i;
    }
    if (!is_access(word))
        adm_mosq_note(r->import, MOSQ_ERROR, &r->line,
                      "the access must be read, write, readwrite or deny, in lower case");
    return is_access(word);
}

static bool check_rule(struct reader *r, const struct mosq_rule *rule)
{
    struct fault fault;
    char *filter = bytes_dup(rule->filter);
    bool valid = check_filter(filter, &fault);
    free(filter);
    if (!valid) {
        adm_mosq_note(r->import, MOSQ_ERROR, &r->line, "the filter: %s%s", fault.message,
                      rule->access ? "" : "; without this denial the rights are wider");
        return false;
    }
    if (bytes_starts_with(rule->filter, BYTES("$share/"))) {
        adm_mosq_note(r->import, MOSQ_SKIPPED, &r->line,
                      "this had no effect: Mosquitto checks the topic of each message, which has "
                      "no $share/GROUP/");
        return false;
    }
    if (r->doubtful_since && !rule->is_pattern && rule->access) {
        adm_mosq_note(r->import, MOSQ_SKIPPED, &r->line,
                      "after line %zu it is not clear whose right this is", r->doubtful_since);
        return false;
    }
    if (rule->is_pattern && has_placeholder(rule->filter, true))
        adm_mosq_note(r->import, MOSQ_WARNING, &r->line,
                      "%%u and %%c are replaced within a level too, as in Mosquitto 2.0; 2.1 "
                      "replaces whole levels only");
    if (!rule->is_pattern && has_placeholder(rule->filter, false))
        adm_mosq_note(r->import, MOSQ_WARNING, &r->line,
                      "as in Mosquitto, %%u and %%c are plain text in a topic line; a pattern line "
                      "would replace them");
    return true;
}

static void read_rule(struct reader *r, bool is_pattern)
{
    struct mosq_rule rule = { .is_pattern = is_pattern, .line = r->line.number };
    if (!is_pattern)
        rule.user = r->user;
    if (!read_access(r, &rule) || !check_rule(r, &rule))
        return;
    r->has_patterns |= is_pattern;
    buf_append(&r->import->rules, bytes_of(&rule, sizeof rule));
}

static void read_line(struct reader *r)
{
    struct bytes keyword = adm_mosq_word(&r->line.text);
    if (adm_mosq_is_among(keyword, "topic pattern")) {
        read_rule(r, adm_mosq_is(keyword, "pattern"));
    } else if (adm_mosq_is(keyword, "user") && r->line.text.len) {
        r->user = r->line.text;
        r->doubtful_since = 0;
    } else {
        adm_mosq_note(r->import, MOSQ_ERROR, &r->line,
                      "expected \"user NAME\", \"topic [ACCESS] FILTER\" or \"pattern [ACCESS] "
                      "FILTER\", in lower case");
        if (!is_access(adm_mosq_word(&r->line.text)))
            r->doubtful_since = r->line.number;
    }
}

/* The patterns sort before everybody's own rules. */
static int compare_owners(const struct mosq_rule *a, const struct mosq_rule *b)
{
    return a->is_pattern != b->is_pattern ? b->is_pattern - a->is_pattern
                                          : bytes_compare(a->user, b->user);
}

static int compare_rules(const void *first, const void *second)
{
    const struct mosq_rule *a = first;
    const struct mosq_rule *b = second;
    int order = compare_owners(a, b);
    if (order == 0)
        order = (a->access != 0) - (b->access != 0);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

void adm_mosq_read_acl(struct mosq_import *import)
{
    struct reader r = { .import = import, .line.file = "aclFile" };
    struct bytes rest = bytes_str(import->acl_file);
    while (adm_mosq_next_line(import, &rest, &r.line))
        read_line(&r);
    if (import->rules.len)
        qsort(import->rules.ptr, BUF_COUNT(&import->rules, struct mosq_rule),
              sizeof(struct mosq_rule), compare_rules);
    else if (import->acl_file)
        adm_mosq_note(
            import, MOSQ_WARNING, &(struct mosq_line){ .file = "aclFile" },
            "the ACL file has no rules, so as in Mosquitto whoever is imported may do nothing");
    if (r.has_patterns)
        adm_mosq_note(import, MOSQ_CHANGED, &(struct mosq_line){ .file = "aclFile" },
                      "the patterns become sharedAcl. Mosquitto gave none of them to a client with "
                      "'+' or '#' in its name or id; here it lacks only those that use that value");
}

static struct json_object *rules_of(const struct mosq_import *import, const struct mosq_rule *owner)
{
    const struct mosq_rule *rules = BUF_ITEMS(&import->rules, const struct mosq_rule);
    size_t count = BUF_COUNT(&import->rules, struct mosq_rule);
    size_t at = 0;
    for (size_t high = count; at < high;) {
        size_t middle = at + (high - at) / 2;
        if (compare_owners(&rules[middle], owner) < 0)
            at = middle + 1;
        else
            high = middle;
    }
    struct json_object *ours = json_object_new_array();
    for (; at < count && compare_owners(&rules[at], owner) == 0; at++) {
        const struct mosq_rule *rule = &rules[at];
        adm_mosq_add_rule(ours, rule->filter, rule->is_pattern ? MOSQ_ANYWHERE : MOSQ_NOWHERE,
                          rule->access ? rule->access : ACL_READ | ACL_WRITE, rule->access != 0);
    }
    return ours;
}

struct json_object *adm_mosq_own_rules(const struct mosq_import *import, struct bytes user)
{
    return rules_of(import, &(struct mosq_rule){ .user = user });
}

struct json_object *adm_mosq_shared_rules(const struct mosq_import *import)
{
    return rules_of(import, &(struct mosq_rule){ .is_pattern = true });
}

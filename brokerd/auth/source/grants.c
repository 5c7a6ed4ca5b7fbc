#include "brokerd/auth/source/grants.h"

#include <math.h>
#include <stdlib.h>

#include "common/access/acl_json.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"
#include "common/text/jsonx.h"

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

struct word {
    const char *text;
    uint8_t value;
};

static const struct word permissions[] = { { "allow", true }, { "deny", false }, { 0 } };
static const struct word actions[] = {
    { "publish", ACL_WRITE },
    { "pub", ACL_WRITE },
    { "subscribe", ACL_READ },
    { "sub", ACL_READ },
    { "all", ACL_READ | ACL_WRITE },
    { "pubsub", ACL_READ | ACL_WRITE },
    { 0 },
};
static const struct word retain_sets[] = {
    { "false", 1 }, { "0", 1 }, { "true", 2 }, { "1", 2 }, { "all", ACL_ANY_RETAIN }, { 0 },
};

static bool look_up(const struct word *words, const char *text, uint8_t *out)
{
    for (; text && words->text; words++) {
        if (strcasecmp(words->text, text) == 0) {
            *out = words->value;
            return true;
        }
    }
    return false;
}

/* The rules read so far. Their filters are its own. */
struct rule_list {
    struct acl_rule *rules;
    size_t count;
    size_t room;
};

/* Takes filter, which was allocated. */
static bool add_rule(struct rule_list *list, struct acl_rule rule, char *filter,
                     struct fault *fault)
{
    if (list->count == list->room) {
        list->room = 2 * list->room + 4;
        list->rules = mem_realloc(list->rules, list->room * sizeof rule);
    }
    rule.filter = bytes_str(filter);
    list->rules[list->count++] = rule;
    if (list->count > ACL_MAX_RULES)
        return invalid(fault, "goes past the limit of %d rules", ACL_MAX_RULES);
    return topic_filter_valid(rule.filter) || invalid(fault, "is not a valid topic filter");
}

/* Rewrites EMQX's placeholders as ours, which pass unchanged. NULL if it has one that we lack. */
static char *translate_filter(const char *topic)
{
    static const struct {
        const char *theirs;
        const char *ours;
        bool fills_level;
    } spellings[] = {
        { "${username}", "$u", false }, { "${clientid}", "$c", false }, { "${$}", "$$", false },
        { "$$", "$$", false },          { "%u", "$u", true },           { "%c", "$c", true },
    };
    static const char attribute[] = "${client_attrs.";
    char *filter = mem_alloc(strlen(topic) + 1);
    uint8_t *out = (uint8_t *)filter;
    for (const char *at = topic; *at;) {
        size_t len = 0;
        for (size_t i = 0; !len && i < ARRAY_LEN(spellings); i++) {
            size_t width = strlen(spellings[i].theirs);
            if (strncmp(at, spellings[i].theirs, width) != 0 ||
                (spellings[i].fills_level &&
                 ((at > topic && at[-1] != '/') || (at[width] && at[width] != '/'))))
                continue;
            out = bytes_put(out, bytes_str(spellings[i].ours));
            len = width;
        }
        if (!len && strncmp(at, attribute, strlen(attribute)) == 0) {
            out = bytes_put(out, BYTES("${"));
            len = strlen(attribute);
        }
        if (!len && strncmp(at, "${", 2) == 0) {
            free(filter);
            return NULL;
        }
        if (!len)
            *out++ = (uint8_t)*at;
        at += len ? len : 1;
    }
    *out = 0;
    return filter;
}

static bool add_topic(struct rule_list *list, struct acl_rule rule, struct json_object *topic,
                      struct fault *fault)
{
    struct bytes text = jsonx_bytes(topic);
    if (!text.len || !bytes_is_text(text))
        return invalid(fault, "must be a topic filter");
    rule.exact = bytes_starts_with(text, BYTES("eq "));
    char *filter = rule.exact ? bytes_dup(bytes_skip(text, strlen("eq ")))
                              : translate_filter((const char *)text.ptr);
    if (!filter)
        return invalid(fault, "the placeholders are ${username} and ${clientid}");
    return add_rule(list, rule, filter, fault);
}

static bool add_topics(struct rule_list *list, struct acl_rule rule, struct json_object *topics,
                       struct fault *fault)
{
    if (!json_object_is_type(topics, json_type_array))
        return invalid(fault, "must be an array");
    for (size_t i = 0; i < json_object_array_length(topics); i++) {
        if (!add_topic(list, rule, json_object_array_get_idx(topics, i), fault))
            return false;
    }
    return true;
}

/* A level, an array of levels, or a string of them with commas. */
static bool read_qos_set(struct json_object *value, uint8_t *out)
{
    const char *text = json_object_get_string(value);
    if (!text || !*text)
        return true;
    *out = 0;
    for (bool after_level = false; *text; text++) {
        bool is_level = *text >= '0' && *text <= '2';
        if (is_level ? after_level : !strchr("[]\", ", *text))
            return false;
        if (is_level)
            *out |= 1U << (*text - '0');
        after_level = is_level;
    }
    return *out != 0;
}

static const char *text_at(struct json_object *object, const char *key)
{
    return json_object_get_string(jsonx_get(object, key));
}

static bool read_emqx_entry(struct rule_list *list, struct json_object *entry, struct fault *fault)
{
    struct acl_rule rule = { .qos_set = ACL_ANY_QOS, .retain_set = ACL_ANY_RETAIN };
    uint8_t allow = false;
    const char *retain = text_at(entry, "retain");
    if (!look_up(permissions, text_at(entry, "permission"), &allow))
        return invalid(fault, "permission: must be allow or deny");
    if (!look_up(actions, text_at(entry, "action"), &rule.access))
        return invalid(fault, "action: must be publish, subscribe, pubsub or all");
    if (!read_qos_set(jsonx_get(entry, "qos"), &rule.qos_set))
        return invalid(fault, "qos: must be one or more of 0, 1 and 2");
    if (retain && *retain && !look_up(retain_sets, retain, &rule.retain_set))
        return invalid(fault, "retain: must be true, false or all");
    rule.allow = allow;

    struct json_object *topic = jsonx_get(entry, "topic");
    struct json_object *topics = jsonx_get(entry, "topics");
    if ((topic || !topics) && !add_topic(list, rule, topic, fault))
        return fault_within(fault, "topic: ");
    return !topics || add_topics(list, rule, topics, fault) || fault_within(fault, "topics: ");
}

static bool read_entry(struct rule_list *list, struct json_object *entry, struct fault *fault)
{
    struct acl_rule rule;
    if (!jsonx_get(entry, "filter"))
        return read_emqx_entry(list, entry, fault);
    if (!acl_rule_from_json(entry, &rule, fault))
        return false;
    return add_rule(list, rule, bytes_dup(rule.filter), fault) || fault_within(fault, "filter: ");
}

static bool read_list_form(struct rule_list *list, struct json_object *entries, struct fault *fault)
{
    for (size_t i = 0; i < json_object_array_length(entries); i++) {
        struct json_object *entry = json_object_array_get_idx(entries, i);
        if (!json_object_is_type(entry, json_type_object))
            return invalid(fault, "[%zu]: must be an object", i);
        if (!read_entry(list, entry, fault))
            return fault_within(fault, "[%zu].", i);
    }
    return true;
}

static bool read_object_form(struct rule_list *list, struct json_object *object,
                             struct fault *fault)
{
    struct acl_rule rule = { .allow = true, .qos_set = ACL_ANY_QOS, .retain_set = ACL_ANY_RETAIN };
    json_object_object_foreach (object, action, topics) {
        if (!look_up(actions, action, &rule.access))
            return invalid(fault, ".%s: the keys are pub, sub and all", action);
        if (topics && !add_topics(list, rule, topics, fault))
            return fault_within(fault, ".%s: ", action);
    }
    return true;
}

bool bk_grants_read_rules(struct json_object *rules, struct acl **out, struct fault *fault)
{
    struct rule_list list = { 0 };
    bool valid = true;
    if (json_object_is_type(rules, json_type_array))
        valid = read_list_form(&list, rules, fault);
    else if (json_object_is_type(rules, json_type_object))
        valid = read_object_form(&list, rules, fault);
    else if (rules)
        valid = invalid(fault, ": must be an array or an object");
    valid = valid && acl_new(list.rules, list.count, out, fault);

    for (size_t i = 0; i < list.count; i++)
        free((void *)list.rules[i].filter.ptr);
    free(list.rules);
    return valid;
}

bool bk_grants_is_superuser(struct json_object *flag)
{
    const char *text = json_object_get_string(flag);
    return text && (strcmp(text, "true") == 0 ||
                    (!text[strspn(text, "0123456789")] && text[strspn(text, "0")]));
}

bool bk_grants_read(struct json_object *object, struct acl **out, struct fault *fault)
{
    if (bk_grants_is_superuser(jsonx_get(object, "is_superuser"))) {
        *out = acl_superuser();
        return true;
    }
    return bk_grants_read_rules(jsonx_get(object, "acl"), out, fault) || fault_within(fault, "acl");
}

bool bk_grants_read_time(struct json_object *object, const char *key, int64_t *utc_ms,
                         struct fault *fault)
{
    const char *text = text_at(object, key);
    if (!text)
        return true;
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (end == text || *end || !isfinite(seconds))
        return invalid(fault, "%s: must be a number of seconds since 1970", key);
    /* Never 0, which stands for no time at all. */
    *utc_ms = (int64_t)fmin(fmax(ceil(seconds * 1000), 1), (double)CLOCK_LAST_MS);
    return true;
}

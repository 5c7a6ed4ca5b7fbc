#include "proto-ipc/model/rules.h"

#include <ctype.h>

#include "common/mqtt/topic.h"
#include "proto-ipc/model/base/checks.h"

enum { MAX_REGEX_BYTES = 4096, MAX_RATE = 1000000000 };
enum { DAY_S = 86400, DEFAULT_KEEP_S = 7 * DAY_S, MAX_KEEP_S = 3660 * DAY_S };

static const char *const actions[] = { "publish", "subscribe", "all", NULL };
static const char *const scopes[] = { "connection", "user", "broker", NULL };

#define FILTER(owner)                                                                       \
    FIELD("filter", LINE, owner, filter), .required = true, .min = 1, .max = TOPIC_MAX_LEN, \
                                          .check = check_filter

static bool compile_regex(struct rewrite_rule *rule, struct fault *fault)
{
    int error = 0;
    PCRE2_SIZE offset = 0;
    /* \C could cut a character in two, and so make a topic that is not text. */
    uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C;
    rule->code = pcre2_compile((PCRE2_SPTR)rule->regex, PCRE2_ZERO_TERMINATED, options, &error,
                               &offset, NULL);
    if (!rule->code) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(error, message, sizeof message);
        return fault_set(fault, FAULT_INVALID_INPUT, "regex: %s at position %zu", (char *)message,
                         offset + 1);
    }
    /* Where this fails, as under a ban on executable memory, matching interprets the pattern. */
    (void)pcre2_jit_compile(rule->code, PCRE2_JIT_COMPLETE);
    return true;
}

static bool check_destination(const struct rewrite_rule *rule, struct fault *fault)
{
    uint32_t groups = 0;
    pcre2_pattern_info(rule->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    const char *text = rule->destination;
    for (const char *at = strchr(text, '$'); at && at[1]; at = strchr(at + 2, '$')) {
        if (isdigit((unsigned char)at[1]) && (at[1] == '0' || (uint32_t)(at[1] - '0') > groups))
            return fault_set(
                fault, FAULT_INVALID_INPUT,
                "$%c at position %td names no group: the regex has %u, counted from $1", at[1],
                at - text + 1, groups);
    }
    return rule->action == REWRITE_SUBSCRIBE || check_no_wildcard(text, fault);
}

static bool finish_rewrite(void *value, struct fault *fault)
{
    return compile_regex(value, fault) &&
           (check_destination(value, fault) || fault_within(fault, "destination: "));
}

static void release_rewrite(void *value)
{
    pcre2_code_free(((struct rewrite_rule *)value)->code);
}

static const struct field rewrite_fields[] = {
    { FIELD("action", CHOICE, rewrite_rule, action), .choices = actions, .initial = REWRITE_ALL },
    { FILTER(rewrite_rule) },
    { FIELD("regex", TEXT, rewrite_rule, regex), .required = true, .min = 1,
      .max = MAX_REGEX_BYTES },
    { FIELD("destination", LINE, rewrite_rule, destination), .required = true, .min = 1,
      .max = TOPIC_MAX_LEN },
    { 0 },
};

const struct schema rewrite_rule_schema = {
    .fields = rewrite_fields,
    .size = sizeof(struct rewrite_rule),
    .finish = finish_rewrite,
    .release = release_rewrite,
};

static bool finish_autosubscribe(void *value, struct fault *fault)
{
    const struct autosubscribe_rule *rule = value;
    struct bytes group;
    struct bytes filter;
    if (!topic_split_share(bytes_str(rule->filter), &group, &filter))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "filter: a shared one reads $share/GROUP/FILTER");
    if (group.len && rule->no_local)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "noLocal: cannot be set on a shared subscription");
    return true;
}

static const struct field autosubscribe_fields[] = {
    { FILTER(autosubscribe_rule) },
    { FIELD("qos", NUMBER, autosubscribe_rule, qos), .max = 2 },
    { FIELD("noLocal", BOOL, autosubscribe_rule, no_local) },
    { FIELD("retainAsPublished", BOOL, autosubscribe_rule, retain_as_published) },
    { FIELD("retainHandling", NUMBER, autosubscribe_rule, retain_handling), .max = 2 },
    { 0 },
};

const struct schema autosubscribe_rule_schema = {
    .fields = autosubscribe_fields,
    .size = sizeof(struct autosubscribe_rule),
    .finish = finish_autosubscribe,
};

static const struct field limit_fields[] = {
    { FILTER(limit_rule) },
    { FIELD("messagesPerSecond", RATE, limit_rule, messages_per_second), .max = MAX_RATE },
    { FIELD("burst", NUMBER, limit_rule, burst), .max = MAX_RATE },
    { FIELD("scope", CHOICE, limit_rule, scope), .choices = scopes },
    { 0 },
};

const struct schema limit_rule_schema = {
    .fields = limit_fields,
    .size = sizeof(struct limit_rule),
};

static bool finish_history(void *value, struct fault *fault)
{
    const struct history_rule *rule = value;
    return !bytes_starts_with(bytes_str(rule->filter), BYTES("$share/")) ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "filter: cannot be a shared one; leave out $share/GROUP/");
}

static const struct field history_fields[] = {
    { FILTER(history_rule) },
    { FIELD("keepSeconds", NUMBER, history_rule, keep_s), .initial = DEFAULT_KEEP_S, .min = 1,
      .max = MAX_KEEP_S, .unit = UNIT_SECONDS },
    { 0 },
};

const struct schema history_rule_schema = {
    .fields = history_fields,
    .size = sizeof(struct history_rule),
    .finish = finish_history,
};

uint64_t history_rules_keep_s(const struct history_rules *rules, struct bytes topic,
                              uint64_t otherwise_s)
{
    uint64_t keep_s = 0;
    for (size_t i = 0; i < rules->count; i++) {
        const struct history_rule *rule = &rules->items[i];
        if (rule->keep_s > keep_s && topic_matches(bytes_str(rule->filter), topic))
            keep_s = rule->keep_s;
    }
    return keep_s ? keep_s : otherwise_s;
}

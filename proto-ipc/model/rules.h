/* Rewrite, auto-subscribe, limit and history rules. Each list is a model (model.h), in order. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/schema/schema.h"

enum rewrite_action { REWRITE_PUBLISH, REWRITE_SUBSCRIBE, REWRITE_ALL };

struct rewrite_rule {
    enum rewrite_action action;
    char *filter;
    char *regex;
    /* $1 to $9, each a group of the regex, and %u and %c are placeholders. "$$" and "%%" stand
     * for one such sign; any other '$' or '%' stands for itself. */
    char *destination;
    pcre2_code *code; /* UTF mode, '$' only at the very end, JIT-compiled where possible */
};

struct rewrite_rules {
    struct rewrite_rule *items;
    size_t count;
};

struct autosubscribe_rule {
    char *filter; /* with %u, %c and %%; may start with "$share/group/" */
    uint64_t qos;
    bool no_local;
    bool retain_as_published;
    uint64_t retain_handling;
};

struct autosubscribe_rules {
    struct autosubscribe_rule *items;
    size_t count;
};

enum limit_scope { LIMIT_SCOPE_CONNECTION, LIMIT_SCOPE_USER, LIMIT_SCOPE_BROKER };

struct limit_rule {
    char *filter;
    double messages_per_second; /* above 0 */
    uint64_t burst;             /* 0: one second's worth, and at least 1 */
    enum limit_scope scope;
};

struct limit_rules {
    struct limit_rule *items;
    size_t count;
};

struct history_rule {
    char *filter;
    uint64_t keep_s;
};

struct history_rules {
    struct history_rule *items;
    size_t count;
};

/* How long a topic's messages are kept: the longest time among the rules that match it, or
 * otherwise_s if none does. */
uint64_t history_rules_keep_s(const struct history_rules *rules, struct bytes topic,
                              uint64_t otherwise_s);

extern const struct schema rewrite_rule_schema;
extern const struct schema autosubscribe_rule_schema;
extern const struct schema limit_rule_schema;
extern const struct schema history_rule_schema;

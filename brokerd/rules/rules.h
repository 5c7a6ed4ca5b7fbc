/* Rewrite, auto-subscribe and topic limits, indexed by filter so that rules which do not match
 * cost one look-up together. Event-loop thread only. NULL stands for no rules. */
#pragma once

#include "brokerd/rules/rate.h"
#include "common/access/acl.h"
#include "common/base/buf.h"
#include "proto-ipc/model/rules.h"

struct bk_rules;

/* Takes references to the lists, any of which may be NULL. Cannot fail. */
struct bk_rules *bk_rules_new(const struct rewrite_rules *rewrite,
                              const struct autosubscribe_rules *autosubscribe,
                              const struct limit_rules *limits);
void bk_rules_free(struct bk_rules *rules);
const struct rewrite_rules *bk_rules_rewrites(const struct bk_rules *rules);
const struct autosubscribe_rules *bk_rules_autosubscribes(const struct bk_rules *rules);
const struct limit_rules *bk_rules_limits(const struct bk_rules *rules);

struct bk_ruling {
    bool failed;         /* rewrite_rule gave no usable topic, or ran past its limit */
    struct bytes topic;  /* the one given, or the new one */
    size_t rewrite_rule; /* the first that applies, or SIZE_MAX */
    size_t limit_rule;   /* likewise, for a publish to the new topic */
};

/* action is REWRITE_PUBLISH, for a valid name, or REWRITE_SUBSCRIBE, for a valid filter. A new
 * topic is appended to out, and is valid in the same way. who may be NULL. */
struct bk_ruling bk_rules_apply(struct bk_rules *rules, enum rewrite_action action,
                                const struct acl_subject *who, struct bytes topic, struct buf *out);
/* False if no rule can have given a publish this topic. */
bool bk_rules_may_yield(const struct bk_rules *rules, struct bytes topic);

/* Takes one message from the limit's bucket; false if it is empty. A sender without a connection
 * or a user passes NULL there, and is free of limits with that scope. */
bool bk_rules_spend(struct bk_rules *rules, size_t limit_rule, struct bk_rates **connection,
                    struct bk_rates **user, int64_t now_ms);

/* The one path of every message, whether from a client, a will, a bridge or the API: rewrite,
 * ACL, limits, retain, route, store. A delayed message leaves it after the limits and comes back
 * at retain. */
#pragma once

#include "brokerd/core/session.h"

/* What the rules make of a publish. */
struct bk_publish_check {
    enum reason refusal; /* REASON_NONE if it may go on */
    struct bytes topic;  /* rewritten, without "$delayed/n/"; valid until the next rewrite */
    uint32_t delay_s;
    size_t rewrite_rule; /* indexes, or SIZE_MAX */
    size_t limit_rule;
    struct acl_verdict verdict;
};

/* who is NULL for the administrator, who has every right. topic is a valid name. Changes nothing.
 */
void bk_publish_check(struct bk_core *core, struct bk_rules *rules, const struct acl_subject *who,
                      struct bytes topic, uint8_t qos, bool retain, struct bk_publish_check *check);

/* Small enough to be passed in one register. */
struct bk_outcome {
    uint32_t receivers;
    enum reason refusal : 16; /* already counted and reported */
    bool stored; /* do not acknowledge before bk_persist_mark() is committed (persist.h) */
};

/* sender is NULL for the administrator. The caller fills in content's topic (a valid name),
 * properties, payload, expires_ms, qos and retain, and zeroes the rest, path aside. */
struct bk_outcome bk_publish(struct bk_core *core, struct bk_session *sender,
                             struct bk_content *content);
/* The same for a will, which cannot be sent again and so gets past a failing store if it can. */
void bk_publish_will(struct bk_core *core, struct bk_session *sender, struct bk_content *content);
/* Brings a delayed message back. */
void bk_publish_due(struct bk_core *core, struct bk_content *content);
/* The broker's own retained QoS 0 value under "$SYS/". */
void bk_publish_sys(struct bk_core *core, struct bytes topic, struct bytes payload);

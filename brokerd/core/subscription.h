/* A session's subscriptions. */
#pragma once

#include "brokerd/core/queue.h"

struct bk_subscription {
    struct list_node in_place; /* among the members of its filter, or of its group */
    struct list_node in_session;
    struct bk_session *session;
    union {
        struct bk_filter *filter;
        struct bk_group *group; /* if shared */
    };
    uint64_t id;
    uint32_t identifier;   /* or 0 */
    uint32_t rights_epoch; /* in which reads_all was worked out; 0 for never */
    uint8_t options;       /* MQTT_OPTION_* */
    bool shared : 1;
    bool reads_all : 1; /* the ACL need not be asked about each message */
    bool resting : 1;   /* a group's member that had no room when last asked */
};

/* A filter as a client sent it, after rewriting and the ACL. */
struct bk_subscribe_check {
    enum reason refusal; /* REASON_NONE if it would be granted */
    struct bytes text;   /* rewritten, with its "$share/group/"; valid until the next rewrite */
    struct bytes filter; /* the end of text, without that */
    size_t rewrite_rule; /* its index, or SIZE_MAX */
    enum acl_reach reach;
};

/* Validates and rewrites text, as UNSUBSCRIBE does too; reach is left unset. */
struct bk_subscribe_check bk_subscription_resolve(struct bk_core *core, struct bk_rules *rules,
                                                  const struct acl_subject *who, struct bytes text);
/* All that SUBSCRIBE asks of one filter. Changes nothing. */
struct bk_subscribe_check bk_subscription_check(struct bk_core *core, struct bk_rules *rules,
                                                const struct acl_subject *who, struct bytes text,
                                                uint8_t qos);

/* text is valid, and may start with "$share/group/". */
struct bk_subscription *bk_subscription_find(struct bk_core *core, const struct bk_session *session,
                                             struct bytes text);
/* Adds or replaces one, stores it, and owes it the retained messages that its options ask for.
 * Returns the reason if a limit or the store is in the way. */
enum reason bk_subscription_set(struct bk_core *core, struct bk_session *session, struct bytes text,
                                uint8_t options, uint32_t identifier);
/* Only links a new one in. id is 0, except when restoring. */
struct bk_subscription *bk_subscription_add(struct bk_core *core, struct bk_session *session,
                                            struct bytes text, uint64_t id);
void bk_subscription_remove(struct bk_core *core, struct bk_subscription *sub);

bool bk_subscription_may_read(const struct bk_core *core, struct bk_subscription *sub,
                              struct bytes topic);
/* For a message that goes to this subscription alone. Valid until the next terms are made. */
struct bk_terms bk_subscription_terms(struct bk_core *core, const struct bk_subscription *sub,
                                      uint8_t qos, bool retain);
/* Appends its filter, with "$share/group/" if it is shared. */
void bk_subscription_text(const struct bk_subscription *sub, struct buf *out);

/* A session's subscriptions. This is the bare list and index; route/subscribe.h adds the limits,
 * shared groups and retained messages. */
#pragma once

#include "brokerd/core/session/session.h"

enum { BK_IDENTIFIER_BYTES = 5 };

struct bk_subscription {
    struct list_node in_place; /* among the members of its filter, or of its group */
    struct list_node in_session;
    struct bk_session *session;
    union {
        struct bk_filter *filter;
        struct bk_session *group; /* if shared */
    };
    uint64_t id;
    uint32_t identifier;   /* or 0 */
    uint32_t rights_epoch; /* in which reads_all and barred were worked out; 0 for never */
    uint32_t cost;         /* see bk_subscription_cost() */
    uint8_t options;       /* MQTT_OPTION_* */
    bool shared : 1;
    bool reads_all : 1;      /* the ACL need not be asked about each message */
    bool barred : 1;         /* a group's member that the ACL no longer lets join */
    bool skips_presence : 1; /* see reassess() */
    bool blocked : 1;        /* a group's member that had no room when last asked */
};

/* The most memory that a subscription's text can take. */
size_t bk_subscription_cost(struct bytes text, bool shared);

/* text is valid. If group is NULL it joins the index; otherwise the caller lists it in that group.
 * id is 0, except when restoring. Stores nothing. */
struct bk_subscription *bk_subscription_new(struct bk_sessions *sessions,
                                            struct bk_session *session, struct bytes text,
                                            struct bk_session *group, uint64_t id);
/* Deletes its record too. A shared one has left its group's lists. */
void bk_subscription_free(struct bk_sessions *sessions, struct bk_subscription *sub);
/* One that is not shared, or NULL. */
struct bk_subscription *bk_subscription_find(struct bk_sessions *sessions,
                                             const struct bk_session *session, struct bytes filter);

/* These do nothing unless its session is durable. The last two arguments say how far its replay of
 * retained messages has got, and are 0 and empty without one. */
void bk_subscription_store(struct bk_sessions *sessions, const struct bk_subscription *sub,
                           bool created, uint64_t replay_before, struct bytes replay_cursor);
void bk_subscription_unstore(struct bk_sessions *sessions, const struct bk_subscription *sub);

/* Appends its filter, with "$share/group/" if it is shared. */
void bk_subscription_text(const struct bk_subscription *sub, struct buf *out);
/* For a message that goes to this subscription alone. The result borrows from identifier. */
struct bk_delivery_options bk_subscription_options(const struct bk_subscription *sub, uint8_t qos,
                                                   bool retain,
                                                   uint8_t identifier[BK_IDENTIFIER_BYTES]);

bool bk_subscription_may_read(const struct bk_sessions *sessions, struct bk_subscription *sub,
                              struct bytes topic);
/* Gives a session other rights, which its subscriptions follow from now on. */
void bk_subscription_set_rights(struct bk_session *session, struct rights *rights);
/* The rules that all share, or a group's, may have changed. */
void bk_subscription_forget_rights(struct bk_sessions *sessions);

/* Shared subscriptions. A group is the receiver of a session named "$share/group/filter", which
 * subscribes to the filter. It has room while any member has, and hands each message on to the
 * member whose turn it is. So its queue is the backlog that the members share. */
#pragma once

#include "brokerd/core/session/subscription.h"

struct bk_group {
    struct bk_receiver receiver;
    struct bk_sessions *sessions;
    struct bk_origin *origin;
    struct list ready;   /* members, the next to be served first */
    struct list blocked; /* members that were away, or had no room, when last asked */
    uint32_t members;
    uint32_t durable_members;
};

/* Makes session, which is new and of BK_KIND_GROUP, a group. */
struct bk_group *bk_group_new(struct bk_sessions *sessions, struct bk_session *session);
/* For one without members. Frees its session too. */
void bk_group_end(struct bk_group *group);

/* Makes a session's subscription to name, and the group if need be. id is 0, except when
 * restoring. */
struct bk_subscription *bk_group_join(struct bk_sessions *sessions, struct bk_session *session,
                                      struct bytes name, uint64_t id);
/* Frees the subscription; the last to leave ends the group. */
void bk_group_leave(struct bk_subscription *member);
struct bk_subscription *bk_group_find_member(struct bk_sessions *sessions,
                                             const struct bk_session *session, struct bytes name);
/* session is about to stop being durable. A group is stored while any member is. */
void bk_group_lose_durable(const struct bk_session *session);

/* Who is to be charged for a group's queue: the owner of a member. It is chosen when the queue
 * begins to fill, and again when a member of that owner leaves the group. */
struct bk_account *bk_group_payer(const struct bk_queue *queue);
/* When its last member left; BK_NEVER while one is connected. So large a group that not all are
 * looked at counts as connected. */
int64_t bk_group_deserted_since_ms(const struct bk_queue *queue);
/* session's client has left, which may leave its groups without anybody. */
void bk_group_note_absence(const struct bk_session *session);
/* How content goes to a member. The result borrows from identifier. */
struct bk_delivery_options bk_group_options(const struct bk_subscription *member,
                                            const struct bk_content *content,
                                            uint8_t identifier[BK_IDENTIFIER_BYTES]);

/* Whose turn it is, for a message that does not wait in the group. NULL if none may read it. */
struct bk_subscription *bk_group_pick(struct bk_group *group, struct bytes topic);

/* Offers the group again a message that a member leaves unfinished. */
void bk_group_take_back(struct bk_origin *origin, struct bk_content *content);
/* Has the group ask all its members again. */
void bk_group_unblock_all(struct bk_group *group);

/* Has its groups pass over session, until it is unblocked. */
void bk_group_block(struct bk_session *session);
/* session has room again: serves it, among others, from its groups' backlogs. */
void bk_group_unblock(struct bk_session *session);

static inline struct bk_group *bk_group_of(const struct bk_session *session)
{
    return CONTAINER_OF(session->receiver, struct bk_group, receiver);
}

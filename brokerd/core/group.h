/* Shared subscriptions. A group is a session, named "$share/group/filter", that subscribes to
 * the filter; its queue is the backlog from which members are served as they have room. */
#pragma once

#include "brokerd/core/queue.h"
#include "brokerd/core/subscription.h"

struct bk_group {
    struct bk_session *session; /* NULL once the last member has left */
    struct list ready;          /* members, the next to be served first */
    struct list resting;        /* members that were away, or had no room, when last asked */
    uint32_t members;
    uint32_t durable_members;
    uint32_t refs; /* its session, and the deliveries that came from it */
};

/* Makes session, which is new and of the kind BK_SESSION_GROUP, a group. */
struct bk_group *bk_group_new(struct bk_core *core, struct bk_session *session);
/* For one without members. */
void bk_group_end(struct bk_core *core, struct bk_group *group);
void bk_group_unref(struct bk_group *group);

/* Joining makes the group if need be; the last to leave ends it. */
void bk_group_join(struct bk_core *core, struct bk_subscription *member, struct bytes name);
void bk_group_leave(struct bk_core *core, struct bk_subscription *member);
/* A member's session has stopped being durable. */
void bk_group_lose_durable(struct bk_core *core, struct bk_group *group);

void bk_group_offer(struct bk_core *core, struct bk_group *group, struct bk_content *content);
/* The same for a message that a member leaves unacknowledged. */
void bk_group_take_back(struct bk_core *core, struct bk_group *group, struct bk_content *content);
/* Has its groups pass over session, until it wakes. */
void bk_group_rest(struct bk_session *session);
/* session has room again: serves it, among others, from its groups' backlogs. */
void bk_group_wake(struct bk_core *core, struct bk_session *session);

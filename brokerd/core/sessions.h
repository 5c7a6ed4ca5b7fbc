/* Clients' sessions as the administrator sees them. A session, and all that a view borrows from it,
 * is valid until the core next runs; a cursor that must last longer is a client id. */
#pragma once

#include "brokerd/core/api/content.h"
#include "brokerd/core/api/login.h"
#include "brokerd/core/api/stats.h"
#include "common/base/buf.h"
#include "common/containers/tree.h"

struct bk_core;
struct bk_session;
struct bk_subscription;

/* Keyed by the client id, as a struct bytes. */
const struct tree *bk_core_sessions(const struct bk_core *core);
struct bk_session *bk_core_session_at(const struct tree_node *node);
/* These return NULL if there is none. */
struct bk_session *bk_core_find_session(const struct bk_core *core, struct bytes client_id);
/* One of the owner's sessions: the preferred one, which may be NULL, if it is among them. */
const struct bk_session *bk_core_session_of_owner(const struct bk_core *core,
                                                  const struct bk_identity *owner,
                                                  const struct bk_session *preferred);

/* What a search looks at. */
struct bk_session_names {
    struct bytes client_id;
    struct bytes username;
    const struct address *peer; /* NULL while it is offline */
};

struct bk_session_view {
    enum bk_source source;
    const struct acl *acl; /* its own rules */
    const struct rights *rights;
    bool stored;
    uint32_t expiry_s;
    int64_t since_ms;   /* when it connected, or left */
    int64_t expires_ms; /* or BK_NEVER */
    size_t subscriptions;
    size_t queued;
    size_t queued_bytes;
    size_t in_flight;
    const struct bk_drop_count *drops;
    size_t drop_reasons;
    struct bk_content will; /* its topic is empty without one */
    uint32_t will_delay_s;
    bool was_online; /* since the broker started, which is when the next two began */
    uint64_t messages_received;
    uint64_t messages_sent;

    /* Of its connection; 0 while it is offline. */
    void *conn;       /* NULL also while the last packets of one that has ended are handled */
    const char *node; /* that holds it, in a cluster; otherwise NULL. On another, conn is NULL. */
    uint8_t version;
    uint16_t keep_alive_s;
};

struct bk_session_names bk_core_session_names(const struct bk_session *session);
struct bk_session_view bk_core_session_view(const struct bk_core *core,
                                            const struct bk_session *session);

struct bk_subscription_view {
    uint64_t id; /* rises in the order of subscribing */
    uint32_t identifier;
    uint8_t options;
    bool shared;
};

/* The one after previous, or the first if that is NULL; NULL after the last. The shared ones come
 * first, in no order, and then the others from the oldest. */
const struct bk_subscription *bk_core_next_subscription(const struct bk_session *session,
                                                        const struct bk_subscription *previous);
struct bk_subscription_view bk_core_subscription_view(const struct bk_subscription *sub);
/* Appends its filter, with "$share/group/" if it is shared. */
void bk_core_subscription_text(const struct bk_subscription *sub, struct buf *out);

/* Closes its connection, if it has one. */
void bk_core_kick(struct bk_core *core, struct bk_session *session);
/* Also frees it, without firing its will. */
void bk_core_erase_session(struct bk_core *core, struct bk_session *session);

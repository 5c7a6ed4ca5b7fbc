/* A session is a name, an owner, subscriptions and a queue. Its receiver comes and goes: a client's
 * connection, a shared group, or a named receiver such as a bridge. */
#pragma once

#include "brokerd/base/index.h"
#include "brokerd/core/queue/queue.h"
#include "brokerd/core/session/credentials.h"
#include "brokerd/core/session/loss_list.h"
#include "brokerd/core/session/replica.h"
#include "common/containers/tree.h"

#define BK_SESSION_FOR_EVER UINT32_MAX

/* A session is charged for what it may come to need, and cannot then be refused: a connection or a
 * backlog, the lists of its queue, and an account. */
enum { BK_SESSION_RESERVE_BYTES = 768 };

struct bk_will {
    struct bk_message *message; /* NULL for no will */
    int64_t expiry_s;           /* of the message, from when it fires; -1 for none */
    uint32_t delay_s;
    bool stored;
    int64_t not_before_ms; /* the end of its grace after a start */
};

enum { BK_MISSED_TOPICS = 8 };

struct bk_losses {
    struct buf drops; /* struct bk_drop_count */
    /* The topics on which it has lost QoS 0 since it left, as far as events have told of them. The
     * count is one more than the most once an event has stood for all the others. */
    uint32_t missed_count;
    uint32_t missed_hashes[BK_MISSED_TOPICS];
};

/* What most sessions never need. */
struct bk_session_extra {
    struct bk_will will;
    struct bk_credentials *credentials; /* with a will, a certificate or a token without a name */
    struct buf receipts;                /* see receipts.h */
    struct bk_losses *losses;           /* NULL until it loses a message */
    struct bk_replica *replica;         /* in a cluster */
    struct tree replays;                /* see route/replay.h; the one that is due first is first */
    struct tree notes;                  /* see notes.h */
    size_t large_filter_bytes;
    struct list_node in_awake;
    struct list_node in_stalled;
    struct bk_session *session;
};

/* Whether a session leads to another broker; see loops/loops.h. */
enum bk_relay {
    BK_RELAY_NO,
    BK_RELAY_MAYBE, /* it subscribes as a bridge does */
    BK_RELAY_YES,
};

struct bk_session {
    struct bk_receiver *receiver; /* or NULL */
    struct bk_queue queue;
    struct bk_session_extra *extra;
    uint32_t target; /* its place in the plan of the message being routed */
    uint16_t name_len;
    uint8_t kind;
    bool online : 1;        /* its receiver takes messages, or will shortly */
    bool recorded : 1;      /* its own record is stored, if only for a will */
    bool blocked : 1;       /* a shared group has found it without room */
    bool held : 1;          /* it is sent nothing for a moment; see loops/hold.h */
    bool store_refused : 1; /* see client/incoming_bridge.h */
    uint8_t relay : 2;      /* enum bk_relay */
    bool was_online : 1;    /* since the broker started, which is when the next two began */
    uint64_t messages_received;
    uint64_t messages_sent;
    struct rights *rights;
    struct list subscriptions; /* the shared ones first */
    struct tree_node by_name;
    struct list_node in_account;
    int64_t since_ms; /* when its client connected, or left */
    struct heap_node timer;
    uint32_t expiry_s;
    uint32_t subscription_count;
    uint8_t name[];
};

struct bk_sessions {
    struct bk_base *base;
    struct bk_accounts *accounts;
    struct bk_queues queues;
    struct tree by_name[BK_KIND_COUNT]; /* keyed by a struct bytes */
    struct bk_index subscriptions;
    struct heap timers;  /* of offline sessions: their will, and their expiry */
    struct list awake;   /* of struct bk_session_extra; see bk_session_wake() */
    struct list stalled; /* likewise; see bk_session_stall() */
    struct bk_loss_list losses;
    uint64_t subscription_changes; /* counts those that came and went */
    uint64_t last_id;              /* these are kept small: a receipt's id holds one */
    enum reason limit_reached;     /* for which a session is being ended, or REASON_NONE */
    uint32_t rights_epoch;         /* changes whenever cached ACL results may be wrong */
    bool holds_are_firm;           /* those of bridges are not lifted; see loops/hold.h */
    bool hold_was_lifted;
};

void bk_sessions_init(struct bk_sessions *sessions, struct bk_accounts *accounts);
/* None is left. */
void bk_sessions_deinit(struct bk_sessions *sessions);

struct bk_session *bk_session_find(const struct bk_sessions *sessions, uint8_t kind,
                                   struct bytes name);
/* In the order of their names; NULL after the last. */
struct bk_session *bk_session_first(const struct bk_sessions *sessions, uint8_t kind);
struct bk_session *bk_session_next(const struct bk_sessions *sessions,
                                   const struct bk_session *session);

/* The body may free the current session, and no other of its kind. */
#define BK_SESSION_EACH(session, sessions, kind)                                   \
    for (struct bk_session * (session) = bk_session_first(sessions, kind),         \
                             *session##_next = bk_session_next(sessions, session); \
         (session);                                                                \
         (session) = session##_next, session##_next = bk_session_next(sessions, session))

/* Starts offline, unstored and without a timer. id is 0, except when restoring. rights may be NULL.
 */
struct bk_session *bk_session_new(struct bk_sessions *sessions, uint8_t kind, struct bytes name,
                                  struct bk_account *account, struct rights *rights, uint64_t id);
/* It is offline and unstored, and has no subscription, message, note or will. */
void bk_session_free(struct bk_sessions *sessions, struct bk_session *session);

/* receiver may be NULL. */
void bk_session_set_receiver(struct bk_session *session, struct bk_receiver *receiver);
void bk_session_set_online(struct bk_sessions *sessions, struct bk_session *session, bool online);
/* Has its receiver, if it is online, take what waits before this turn ends. */
void bk_session_wake(struct bk_sessions *sessions, struct bk_session *session);

/* Its next message is not in memory, or there is no room for it there. Has it woken by the next
 * bk_sessions_wake_stalled(). */
void bk_session_stall(struct bk_sessions *sessions, struct bk_session *session);
void bk_sessions_wake_stalled(struct bk_sessions *sessions);
/* Takes credentials, which may be NULL. */
void bk_session_set_credentials(struct bk_session *session, struct bk_credentials *credentials);
/* Made on first use. */
struct bk_session_extra *bk_session_extra(struct bk_session *session);
/* Likewise; only in a cluster. */
struct bk_replica *bk_session_replica(struct bk_session *session);

/* Fills in the event's client, user and address from session, which may be NULL. */
void bk_session_report(struct bk_sessions *sessions, const struct bk_session *session,
                       struct bk_event event);
/* Counts a lost message against session, which may be NULL, and reports it. */
void bk_session_drop(struct bk_sessions *sessions, struct bk_session *session, enum reason why,
                     struct bytes topic);
/* Reports that the ACL keeps a message from session. It was never owed, so it is no loss. */
void bk_session_withhold(struct bk_sessions *sessions, const struct bk_session *session,
                         struct bytes topic);

/* qos is that of the subscription. */
bool bk_session_may_read(const struct bk_sessions *sessions, const struct bk_session *session,
                         struct bytes topic, uint8_t qos);

static inline struct bytes bk_session_name(const struct bk_session *session)
{
    return bytes_of(session->name, session->name_len);
}

static inline struct bk_account *bk_session_account(const struct bk_session *session)
{
    return session->queue.account;
}

/* Whether its subscriptions, queue and receipts are stored. */
static inline bool bk_session_durable(const struct bk_session *session)
{
    return session->queue.durable;
}

/* NULL while it is offline, or if its receiver has none. */
static inline const struct address *bk_session_peer(const struct bk_session *session)
{
    return session->online && session->receiver->type->peer
               ? session->receiver->type->peer(session->receiver)
               : NULL;
}

/* Whether it is online, but not by a connection to this node. */
static inline bool bk_session_is_remote(const struct bk_session *session)
{
    return session->receiver && session->receiver->type->stands_in;
}

/* NULL if none were worth keeping. */
static inline const struct bk_credentials *bk_session_credentials(const struct bk_session *session)
{
    return session->extra ? session->extra->credentials : NULL;
}

/* Of struct bk_drop_count; NULL if it has lost nothing. */
static inline const struct buf *bk_session_drops(const struct bk_session *session)
{
    return session->extra && session->extra->losses ? &session->extra->losses->drops : NULL;
}

static inline struct bk_will *bk_session_will(const struct bk_session *session)
{
    return session->extra && session->extra->will.message ? &session->extra->will : NULL;
}

/* Whether retained messages are still owed to it. */
static inline bool bk_session_replaying(const struct bk_session *session)
{
    return session->extra && session->extra->replays.root;
}

/* Of an offline session; BK_NEVER if it does not expire. */
static inline int64_t bk_session_expires_ms(const struct bk_session *session)
{
    return session->expiry_s == BK_SESSION_FOR_EVER
               ? BK_NEVER
               : session->since_ms + (int64_t)session->expiry_s * 1000;
}

static inline struct acl_subject bk_session_subject(const struct bk_base *base,
                                                    const struct bk_session *session)
{
    const struct bk_account *account = bk_session_account(session);
    bool anonymous = account->source == BK_SOURCE_ANONYMOUS;
    return (struct acl_subject){
        .own = anonymous ? base->settings.anonymous_acl : rights_acl(session->rights),
        .shared = base->settings.shared_acl,
        .username = bk_account_name(account),
        .client_id = bk_session_name(session),
        .rights = anonymous ? NULL : session->rights,
        .groups = &base->groups_by_name,
    };
}

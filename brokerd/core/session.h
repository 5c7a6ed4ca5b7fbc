/* A session is anything that subscribes and has a queue: a client's, a shared group or a bridge. */
#pragma once

#include "brokerd/core/credentials.h"
#include "brokerd/core/message.h"

#define BK_SESSION_FOR_EVER UINT32_MAX

struct bk_will {
    struct bk_message *message; /* NULL for no will */
    int64_t expiry_s;           /* of the message, from when it fires; -1 for none */
    uint32_t delay_s;
    bool stored;
    int64_t not_before_ms; /* the end of its grace after a start */
};

struct bk_drop_count {
    enum reason reason;
    uint64_t count;
};

/* What most sessions never need. */
struct bk_session_extra {
    struct bk_will will;
    struct bk_credentials *credentials; /* with a will, a certificate or a token without a name */
    struct buf receipts; /* sorted uint16_t: the QoS 2 packet ids that await PUBREL */
    struct buf drops;    /* struct bk_drop_count */
    struct tree replays_by_due;
    size_t large_filter_bytes;
    struct bk_group *group;       /* of BK_SESSION_GROUP */
    struct bk_bridging *bridging; /* of BK_SESSION_BRIDGE, while a bridge runs it */
};

struct bk_session {
    struct tree_node by_name;
    struct list_node in_owner;
    struct bk_owner *owner;
    struct acl *acl;
    struct bk_client *client;  /* NULL while offline */
    struct bk_queue *queue;    /* NULL while nothing waits or is in flight */
    struct list subscriptions; /* the shared ones first */
    struct bk_session_extra *extra;
    uint64_t id;
    int64_t since_ms; /* when it connected, or left */
    struct heap_node timer;
    uint32_t expiry_s;
    uint32_t subscription_count;
    uint32_t target; /* its place in the plan of the message being routed */
    uint16_t last_packet_id;
    uint16_t free_packet_ids; /* how many after the last are known to be unused */
    uint16_t name_len;
    uint8_t kind;           /* enum bk_session_kind */
    bool recorded : 1;      /* its own record is stored, if only for a will */
    bool durable : 1;       /* so are its subscriptions, queue and receipts */
    bool resting : 1;       /* a shared group has found it without room */
    bool absence_noted : 1; /* an event has told of QoS 0 lost since it left */
    uint8_t name[];
};

tree_compare_fn bk_session_compare;

struct bk_session *bk_session_find(const struct bk_core *core, enum bk_session_kind kind,
                                   struct bytes name);
/* Visits by name. The visitor may free the session that it is given, and no other of its kind. */
typedef void bk_session_visit_fn(struct bk_core *core, struct bk_session *session);
void bk_session_each_of(struct bk_core *core, enum bk_session_kind kind,
                        bk_session_visit_fn *visit);
void bk_session_each(struct bk_core *core, bk_session_visit_fn *visit);

/* Starts offline, unstored and without a timer. id is 0, except when restoring. */
struct bk_session *bk_session_new(struct bk_core *core, enum bk_session_kind kind,
                                  struct bytes name, const struct bk_identity *identity,
                                  uint64_t id);
/* Frees an offline session: its will fires, and what it had queued is lost for the given reason. */
void bk_session_end(struct bk_core *core, struct bk_session *session, enum reason why);
/* Disconnects it if need be, and frees it without firing its will. */
void bk_session_erase(struct bk_core *core, struct bk_session *session, enum reason why);

void bk_session_attach(struct bk_core *core, struct bk_session *session, struct bk_client *client);
/* Its connection has ended. May free it. */
void bk_session_detach(struct bk_core *core, struct bk_session *session);
/* Sets an offline session's timer for its will and its expiry. */
void bk_session_schedule(struct bk_core *core, struct bk_session *session);
void bk_session_timeout(struct bk_core *core, struct bk_session *session);
/* Ends sessions until maxOfflineSessions holds. */
void bk_session_enforce_limit(struct bk_core *core);

/* Takes credentials, which may be NULL. */
void bk_session_set_credentials(struct bk_session *session, struct bk_credentials *credentials);
void bk_session_set_acl(struct bk_session *session, struct acl *acl);
/* Made on first use. */
struct bk_session_extra *bk_session_extra(struct bk_session *session);

/* Fills in the event's client, user and address from session, which may be NULL. */
void bk_session_report(struct bk_core *core, const struct bk_session *session,
                       struct bk_event event);
/* Counts a lost message against session, which may be NULL, and reports it. */
void bk_session_drop(struct bk_core *core, struct bk_session *session, enum reason why,
                     struct bytes topic);
/* The same for a message that session was not allowed to publish or read. */
void bk_session_deny(struct bk_core *core, struct bk_session *session, enum reason why,
                     struct bytes topic);

static inline struct bytes bk_session_name(const struct bk_session *session)
{
    return bytes_of(session->name, session->name_len);
}

/* NULL if none were worth keeping. */
static inline const struct bk_credentials *bk_session_credentials(const struct bk_session *session)
{
    return session->extra ? session->extra->credentials : NULL;
}

/* Of an offline session; BK_NEVER if it does not expire. */
static inline int64_t bk_session_expires_ms(const struct bk_session *session)
{
    return session->expiry_s == BK_SESSION_FOR_EVER
               ? BK_NEVER
               : session->since_ms + (int64_t)session->expiry_s * 1000;
}

static inline struct acl_subject bk_session_subject(const struct bk_core *core,
                                                    const struct bk_session *session)
{
    bool anonymous = session->owner->source == BK_SOURCE_ANONYMOUS;
    return (struct acl_subject){ anonymous ? core->settings.anonymous_acl : session->acl,
                                 core->settings.shared_acl, bk_owner_name(session->owner),
                                 bk_session_name(session) };
}

/* qos is that of the subscription. */
bool bk_session_may_read(const struct bk_core *core, const struct bk_session *session,
                         struct bytes topic, uint8_t qos);

/* MQTT without I/O: the core takes bytes and the time, and queues output and journal records.
 * One thread owns all of it. Outside core/, the structures of its headers are only read.
 *
 * Whoever drives it sets the time, feeds clients (client.h), and ends each turn of its loop with
 * bk_core_flush(). Times are milliseconds of the broker's clock (clock.h) unless they say UTC. */
#pragma once

#include "brokerd/core/clock.h"
#include "brokerd/core/debts.h"
#include "brokerd/core/login.h"
#include "brokerd/core/pool.h"
#include "brokerd/events.h"
#include "brokerd/index.h"
#include "brokerd/store/journal.h"
#include "common/containers/heap.h"
#include "common/containers/slab.h"
#include "common/containers/tree.h"
#include "proto-ipc/model/settings.h"

#define BK_NEVER INT64_MAX

struct bk_content;
struct bk_core;
struct bk_rules;

/* The way out to a connection; conn is whatever bk_client_open() was given. */
struct bk_io {
    /* Returns how much was taken. After a short count, bk_client_writable() is awaited. */
    size_t (*write)(void *conn, const struct bytes *parts, size_t count);
    void (*pause)(void *conn, bool paused);
    void (*close)(void *conn);
    struct bytes (*certificate_name)(void *conn);
    /* Asks for bk_core_set_time(), when the core is entered by a login that has ended. */
    void (*wake)(struct bk_core *core);
    /* Its CONNECT has arrived whole. */
    void (*got_connect)(void *conn);
    /* Names its certificate, if it has one, in a way that revoked() understands. */
    struct bytes (*certificate_id)(void *conn);
    bool (*revoked)(void *context, struct bytes certificate_id);
    bool (*clock_synchronized)(void);
    void *context;
};

/* Stored in broker.db: the values never change. */
enum bk_session_kind {
    BK_SESSION_CLIENT = 0,
    BK_SESSION_GROUP = 1,
    BK_SESSION_BRIDGE = 2,
    BK_SESSION_WILL = 3, /* see will.h */
    BK_SESSION_KIND_COUNT,
};

struct bk_traffic {
    uint64_t bytes;
    uint64_t packets;
    uint64_t messages; /* PUBLISH packets */
    uint64_t payload_bytes;
};

struct bk_stats {
    /* Since the start. */
    struct bk_traffic received;
    struct bk_traffic sent;
    uint64_t dropped;
    uint64_t drops[REASON_COUNT];
    uint64_t sockets;  /* connections opened */
    uint64_t accepted; /* logins let in */
    uint64_t refused;
    uint64_t most_connected;
    uint64_t sessions_expired;
    uint64_t rewritten;
    uint64_t auto_subscribed;
    uint64_t throttled;

    /* Now. */
    uint64_t connected;
    uint64_t offline;
    uint64_t subscriptions; /* of clients, the shared ones included */
    uint64_t shared_subscriptions;
    uint64_t queued_messages; /* deliveries waiting or in flight */
    uint64_t queued_bytes;    /* what maxTotalQueuedBytes limits */
    uint64_t retained_bytes;
    uint64_t delayed_bytes;
    uint64_t held_messages; /* in memory, for whatever reason */
    uint64_t held_bytes;
};

/* See buffers.h. */
struct bk_buffers {
    struct heap largest; /* of struct bk_pending, keyed by the negated size */
    uint64_t bytes;
};

/* Sees every message as it is routed; content is borrowed. It must not call the core. */
typedef void bk_tap_fn(void *context, const struct bk_content *content);

struct bk_core {
    int64_t now_ms;
    int64_t utc_ms;
    struct bk_clock clock;
    struct broker_settings settings;
    struct bk_stats stats;
    struct bk_io io;
    struct bk_authenticator auth;
    struct bk_events *events;
    struct bk_journal *journal; /* NULL without persistence */
    struct bk_rules *rules;     /* NULL for none */
    bk_tap_fn *tap;             /* these two are set by whoever watches */
    void *tap_context;

    /* Each keyed by a struct bytes: a name, or a topic. */
    struct tree sessions[BK_SESSION_KIND_COUNT];
    struct tree retained;
    struct tree retained_sys;
    struct tree delayed;        /* keyed by a uint64_t, the message's id */
    struct tree delayed_by_due; /* keyed by a struct bk_delayed_key */
    struct bk_index subscriptions;
    struct table owners;
    struct bk_debts debts;
    struct table addresses;               /* connections by address, while that is limited */
    struct table replays;                 /* by subscription */
    struct bk_retained_log *retained_log; /* while there are replays; see retained_log.h */

    struct heap client_timers; /* holds every client, if only at BK_NEVER */
    struct heap session_timers;
    struct heap retained_timers;
    struct heap largest_queues; /* keyed by the negated bytes that wait */
    struct heap largest_owners; /* keyed by the negated count of offline sessions */

    struct bk_buffers buffers[2]; /* by whether the client has a session */
    uint64_t kept_bytes;          /* see quota.h */
    uint64_t effort;              /* of this turn; see effort.h */

    struct list dirty;          /* clients with something to do at the end of the turn */
    struct list holding;        /* clients that wait for a commit */
    uint64_t turn_start;        /* journal->written when the last turn ended */
    uint64_t last_id;           /* of messages, deliveries and subscriptions */
    uint64_t last_session_id;   /* these are kept small: a receipt's id holds one */
    uint32_t rights_epoch;      /* changes whenever cached ACL results may be wrong */
    uint64_t broker_id;         /* names this broker in the paths of bridged messages */
    struct bk_seen *seen;       /* ids of bridged messages */
    struct bk_restore *restore; /* while the store is being loaded */
    bool events_folding;
    bool offline_warned;
    bool store_failed; /* as last seen */
    bool stopping;

    struct bk_pool pool; /* for what comes and goes with each message */
    struct slab slab;    /* for clients, sessions and subscriptions */
    int64_t chores_ms;
    /* Scratch space, each for one purpose, so that nested steps do not share any. */
    struct buf packet;
    struct buf properties;
    struct buf extra_properties;
    struct buf identifiers;
    struct buf rewritten;
    struct buf filter;
    struct buf targets;
    struct buf matches;
};

/* Borrows events. The core starts with the default settings. broker_id is random and not 0; a
 * stored one replaces it. */
struct bk_core *bk_core_new(const struct bk_io *io, const struct bk_authenticator *auth,
                            struct bk_events *events, uint64_t broker_id);
/* Closes what connections are left. Writes nothing to the journal. */
void bk_core_free(struct bk_core *core);
/* Forgets all sessions and messages, without a record or an event. No client is connected. */
void bk_core_clear(struct bk_core *core);

void bk_core_set_time(struct bk_core *core, int64_t monotonic_ms, int64_t utc_ms);
/* The process has been standing still. What clients sent meanwhile is still to be read, so nobody
 * is closed for silence just yet. */
void bk_core_resumed(struct bk_core *core);
/* Runs the timers that are due and writes to every client that has output. Returns when it wants
 * to be called again at the latest: BK_NEVER, or now if it left work for the next turn. */
int64_t bk_core_flush(struct bk_core *core);
/* journal->committed or journal->failing changed. */
void bk_core_store_progressed(struct bk_core *core);
/* Disconnects everyone. What is stored stays as a crash would leave it. */
void bk_core_stop(struct bk_core *core);

void bk_core_report(struct bk_core *core, const struct bk_event *event);

static inline int64_t bk_core_utc(const struct bk_core *core, int64_t time_ms)
{
    return time_ms - core->now_ms + core->utc_ms;
}

/* Has every subscription ask the ACL afresh. */
static inline void bk_core_rights_changed(struct bk_core *core)
{
    core->rights_epoch += core->rights_epoch == UINT32_MAX ? 2 : 1;
}

/* Whether amount breaks a limit, where 0 means none. */
static inline bool bk_exceeds(uint64_t amount, uint64_t limit)
{
    return limit && amount > limit;
}

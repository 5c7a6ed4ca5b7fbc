/* Turns the core's changes into journal records. Each call does nothing for what is not stored,
 * or without persistence. */
#pragma once

#include "brokerd/core/delayed.h"
#include "brokerd/core/queue.h"
#include "brokerd/core/subscription.h"

/* The record, of the kind BK_RECORD_SESSION, whose user_id keeps core->broker_id. */
enum { BK_STORED_BROKER_KIND = 100, BK_STORED_BROKER_ID = 1 };

/* The latest change. What has been done so far is safe once bk_persist_committed() of it. */
static inline uint64_t bk_persist_mark(const struct bk_core *core)
{
    return core->journal ? core->journal->written : 0;
}

static inline bool bk_persist_committed(const struct bk_core *core, uint64_t mark)
{
    return !core->journal || core->journal->committed >= mark;
}

/* Somebody waits for this change, so the store must not take its time over it. */
static inline void bk_persist_await(struct bk_core *core, uint64_t mark)
{
    if (core->journal && mark > core->journal->awaited)
        core->journal->awaited = mark;
}

static inline bool bk_persist_failing(const struct bk_core *core)
{
    return core->journal && core->journal->failing;
}

/* The disk has fallen so far behind that those who write to it must wait. */
bool bk_persist_behind(const struct bk_core *core);
/* So far that they are refused: waiting does not hold back clients that write once and leave. */
bool bk_persist_swamped(const struct bk_core *core);

static inline bool bk_persist_refusing(const struct bk_core *core)
{
    return bk_persist_failing(core) || bk_persist_swamped(core);
}

/* Writes the session's own record. */
void bk_persist_session(struct bk_core *core, struct bk_session *session);
/* Stores, or deletes, the session with its subscriptions, queue and receipts. */
void bk_persist_set_durable(struct bk_core *core, struct bk_session *session, bool durable);
/* Deletes the session's own record if nothing needs it any more. */
void bk_persist_release_session(struct bk_core *core, struct bk_session *session);

void bk_persist_subscription(struct bk_core *core, const struct bk_subscription *sub, bool created);
void bk_persist_subscription_gone(struct bk_core *core, const struct bk_subscription *sub);

void bk_persist_delivery(struct bk_core *core, const struct bk_session *session,
                         struct bk_delivery *d);
/* It has been given a packet id or, if released is set, has let go of that message. */
void bk_persist_delivery_moved(struct bk_core *core, const struct bk_session *session,
                               struct bk_delivery *d, struct bk_message *released);
/* In place of that, for a durable session's that must be restored after all the others. */
void bk_persist_delivery_renumber(struct bk_core *core, const struct bk_session *session,
                                  struct bk_delivery *d);
void bk_persist_delivery_gone(struct bk_core *core, const struct bk_session *session,
                              struct bk_delivery *d);
void bk_persist_receipt(struct bk_core *core, const struct bk_session *session, uint16_t packet_id,
                        bool present);
void bk_persist_retained(struct bk_core *core, struct bk_message *message, bool present);
void bk_persist_delayed(struct bk_core *core, const struct bk_delayed *delayed, bool present);
void bk_persist_delayed_changed(struct bk_core *core, const struct bk_delayed *delayed);
void bk_persist_will(struct bk_core *core, struct bk_session *session, bool present);
void bk_persist_broker(struct bk_core *core);
void bk_persist_clock(struct bk_core *core);

/* The store has been replaced by an empty one: writes all that should be in it. */
void bk_persist_everything(struct bk_core *core);

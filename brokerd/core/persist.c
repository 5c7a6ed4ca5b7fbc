#include "brokerd/core/persist.h"

#include <stdlib.h>

#include "brokerd/core/group.h"
#include "brokerd/core/receipts.h"
#include "brokerd/core/replay.h"
#include "brokerd/core/retained.h"
#include "brokerd/core/will.h"

enum { BEHIND_BYTES = 8 << 20, SWAMPED_BYTES = 512 << 20 };

static size_t backlog_bytes(const struct bk_core *core)
{
    return core->journal ? core->journal->pending.len + core->journal->writing_bytes : 0;
}

bool bk_persist_behind(const struct bk_core *core)
{
    return backlog_bytes(core) > BEHIND_BYTES;
}

bool bk_persist_swamped(const struct bk_core *core)
{
    return backlog_bytes(core) > SWAMPED_BYTES;
}

static void put(struct bk_core *core, const struct bk_record *record, bool created)
{
    if (created)
        bk_journal_create(core->journal, record);
    else
        bk_journal_update(core->journal, record);
}

/* A message is stored for as long as any record refers to it. */
static void refer(struct bk_core *core, struct bk_message *message)
{
    if (message->stored++)
        return;
    struct bk_content c = bk_message_content(message);
    struct bk_record record = { .kind = BK_RECORD_MESSAGE, .id = message->id };
    record.message = (struct bk_message_record){
        .topic = c.topic,
        .payload = c.payload,
        .properties = c.properties,
        .sender = c.sender,
        .sender_name = c.sender_name,
        .path = c.path,
        .created_ms = c.created_utc_ms,
        .expires_ms = c.expires_ms == BK_NEVER ? 0 : c.expires_ms,
        .qos = c.qos,
        .retain = c.retain,
    };
    put(core, &record, true);
}

static void unrefer(struct bk_core *core, struct bk_message *message)
{
    if (--message->stored == 0)
        bk_journal_delete(core->journal, BK_RECORD_MESSAGE, message->id);
}

/* Writes or deletes a record that refers to a message. */
static void set_referring(struct bk_core *core, const struct bk_record *record,
                          struct bk_message *message, bool present)
{
    if (present) {
        refer(core, message);
        put(core, record, true);
    } else {
        bk_journal_delete(core->journal, record->kind, record->id);
        unrefer(core, message);
    }
}

void bk_persist_session(struct bk_core *core, struct bk_session *session)
{
    if (!core->journal)
        return;
    /* The rules of the other sources are in users.json. */
    enum bk_source source = session->owner->source;
    bool outside =
        source != BK_SOURCE_ANONYMOUS && source != BK_SOURCE_BUILTIN && source != BK_SOURCE_BROKER;
    char *acl = outside ? acl_serialize(session->acl) : NULL;
    const struct bk_credentials *credentials = bk_session_credentials(session);
    struct bk_record record = { .kind = BK_RECORD_SESSION, .id = session->id };
    record.session = (struct bk_session_record){
        .name = bk_session_name(session),
        .username = bk_owner_name(session->owner),
        .acl = bytes_str(acl),
        .kind = session->kind,
        .source = source,
        .user_id = (int64_t)session->owner->user_id,
        .expiry_s = session->expiry_s,
        .left_ms = session->client ? 0 : session->since_ms,
        .binding = bk_credentials_binding(credentials),
        .certificate = bk_credentials_certificate(credentials),
        .address = bk_credentials_ip(credentials),
    };
    put(core, &record, !session->recorded);
    session->recorded = true;
    free(acl);
}

void bk_persist_release_session(struct bk_core *core, struct bk_session *session)
{
    const struct bk_will *will = bk_will_of(session);
    if (!core->journal || !session->recorded || session->durable || (will && will->stored))
        return;
    bk_journal_delete(core->journal, BK_RECORD_SESSION, session->id);
    session->recorded = false;
}

static bool is_durable(const struct bk_core *core, const struct bk_session *session)
{
    return core->journal && session->durable;
}

/* A group's own subscription follows from its name. */
static bool is_stored_subscription(const struct bk_core *core, const struct bk_subscription *sub)
{
    return is_durable(core, sub->session) && sub->session->kind != BK_SESSION_GROUP;
}

void bk_persist_subscription(struct bk_core *core, const struct bk_subscription *sub, bool created)
{
    if (!is_stored_subscription(core, sub))
        return;
    const struct bk_replay *replay = bk_replay_find(core, sub);
    struct buf text = { 0 };
    bk_subscription_text(sub, &text);
    struct bk_record record = { .kind = BK_RECORD_SUBSCRIPTION, .id = sub->id };
    record.subscription = (struct bk_subscription_record){
        .filter = buf_bytes(&text),
        .replay_after = replay ? buf_bytes(&replay->cursor) : BYTES(""),
        .session = (int64_t)sub->session->id,
        .options = sub->options,
        .identifier = sub->identifier,
        .replay_before = replay ? (int64_t)replay->before : 0,
    };
    put(core, &record, created);
    buf_deinit(&text);
}

void bk_persist_subscription_gone(struct bk_core *core, const struct bk_subscription *sub)
{
    if (is_stored_subscription(core, sub))
        bk_journal_delete(core->journal, BK_RECORD_SUBSCRIPTION, sub->id);
}

static bool is_stored_delivery(const struct bk_core *core, const struct bk_session *session,
                               const struct bk_delivery *d)
{
    return core->journal && (session->durable || d->on_loan) && d->flags & BK_DELIVERY_QOS;
}

static void put_delivery(struct bk_core *core, const struct bk_session *session,
                         const struct bk_delivery *d, bool created)
{
    int64_t group = d->group && d->group->session ? (int64_t)d->group->session->id : 0;
    struct bk_record record = { .kind = BK_RECORD_DELIVERY, .id = d->id };
    record.delivery = (struct bk_delivery_record){
        .identifiers = bytes_of(d->identifiers, d->on_loan ? 0 : d->identifiers_len),
        .topic = bk_delivery_topic(d),
        .session = d->on_loan ? group : (int64_t)session->id,
        .message = d->message ? (int64_t)d->message->id : 0,
        .group = group,
        .packet_id = d->on_loan ? 0 : d->packet_id,
        .flags = d->flags,
    };
    put(core, &record, created);
}

static void create_delivery(struct bk_core *core, const struct bk_session *session,
                            struct bk_delivery *d)
{
    if (!is_stored_delivery(core, session, d))
        return;
    if (d->message)
        refer(core, d->message);
    put_delivery(core, session, d, true);
}

void bk_persist_delivery(struct bk_core *core, const struct bk_session *session,
                         struct bk_delivery *d)
{
    /* A restart ends a clean session, which then owes its group what it has not acknowledged. */
    if (d->group && !session->durable)
        d->on_loan = bk_delivery_can_return(d) && d->group->session->durable;
    create_delivery(core, session, d);
}

void bk_persist_delivery_moved(struct bk_core *core, const struct bk_session *session,
                               struct bk_delivery *d, struct bk_message *released)
{
    if (d->on_loan && !bk_delivery_can_return(d))
        bk_persist_delivery_gone(core, session, d);
    if (d->on_loan || !is_stored_delivery(core, session, d))
        return;
    put_delivery(core, session, d, false);
    if (released)
        unrefer(core, released);
}

void bk_persist_delivery_renumber(struct bk_core *core, const struct bk_session *session,
                                  struct bk_delivery *d)
{
    bk_journal_delete(core->journal, BK_RECORD_DELIVERY, d->id);
    d->id = ++core->last_id;
    put_delivery(core, session, d, true);
}

void bk_persist_delivery_gone(struct bk_core *core, const struct bk_session *session,
                              struct bk_delivery *d)
{
    if (!is_stored_delivery(core, session, d))
        return;
    bk_journal_delete(core->journal, BK_RECORD_DELIVERY, d->id);
    if (d->message)
        unrefer(core, d->message);
    d->on_loan = false;
}

void bk_persist_receipt(struct bk_core *core, const struct bk_session *session, uint16_t packet_id,
                        bool present)
{
    if (!is_durable(core, session))
        return;
    struct bk_record record = { .kind = BK_RECORD_RECEIPT, .id = session->id << 16 | packet_id };
    if (present)
        put(core, &record, true);
    else
        bk_journal_delete(core->journal, record.kind, record.id);
}

static void each_delivery(struct bk_core *core, struct bk_session *session,
                          void (*visit)(struct bk_core *, const struct bk_session *,
                                        struct bk_delivery *))
{
    for (enum bk_stage stage = 0; stage < BK_STAGE_COUNT; stage++) {
        for (struct bk_delivery *d = bk_queue_first(session, stage); d; d = d->next)
            visit(core, session, d);
    }
}

/* Writes or deletes all that hangs on a durable session. */
static void set_contents(struct bk_core *core, struct bk_session *session, bool present)
{
    LIST_EACH (node, &session->subscriptions) {
        struct bk_subscription *sub = CONTAINER_OF(node, struct bk_subscription, in_session);
        if (present)
            bk_persist_subscription(core, sub, true);
        else
            bk_persist_subscription_gone(core, sub);
    }
    each_delivery(core, session, present ? create_delivery : bk_persist_delivery_gone);
    for (size_t i = 0; i < bk_receipts_count(session); i++)
        bk_persist_receipt(core, session, bk_receipts_at(session, i), present);
}

void bk_persist_set_durable(struct bk_core *core, struct bk_session *session, bool durable)
{
    if (!core->journal || session->durable == durable)
        return;
    if (durable) {
        session->durable = true;
        bk_persist_session(core, session);
        set_contents(core, session, true);
        return;
    }
    set_contents(core, session, false);
    session->durable = false;
    bk_persist_release_session(core, session);
    LIST_EACH (node, &session->subscriptions) {
        struct bk_subscription *sub = CONTAINER_OF(node, struct bk_subscription, in_session);
        if (sub->shared)
            bk_group_lose_durable(core, sub->group);
    }
    each_delivery(core, session, bk_persist_delivery); /* those that are on loan from now on */
}

void bk_persist_retained(struct bk_core *core, struct bk_message *message, bool present)
{
    if (core->journal)
        set_referring(core, &(struct bk_record){ .kind = BK_RECORD_RETAINED, .id = message->id },
                      message, present);
}

static struct bk_record delayed_record(const struct bk_delayed *delayed)
{
    struct bk_record record = { .kind = BK_RECORD_DELAYED, .id = delayed->message->id };
    record.delayed = (struct bk_delayed_record){
        .due_ms = delayed->due_ms,
        .source = delayed->owner->source,
        .user_id = (int64_t)delayed->owner->user_id,
        .address = bk_credentials_ip(delayed->credentials),
        .certificate = bk_credentials_certificate(delayed->credentials),
    };
    return record;
}

void bk_persist_delayed(struct bk_core *core, const struct bk_delayed *delayed, bool present)
{
    struct bk_record record = delayed_record(delayed);
    if (core->journal)
        set_referring(core, &record, delayed->message, present);
}

void bk_persist_delayed_changed(struct bk_core *core, const struct bk_delayed *delayed)
{
    struct bk_record record = delayed_record(delayed);
    put(core, &record, false);
}

void bk_persist_will(struct bk_core *core, struct bk_session *session, bool present)
{
    struct bk_will *will = bk_will_of(session);
    if (!core->journal || !will || will->stored == present)
        return;
    if (!session->recorded)
        bk_persist_session(core, session);
    struct bk_record record = { .kind = BK_RECORD_WILL, .id = session->id };
    record.will =
        (struct bk_will_record){ (int64_t)will->message->id, will->delay_s, will->expiry_s };
    set_referring(core, &record, will->message, present);
    will->stored = present;
    bk_persist_release_session(core, session);
}

void bk_persist_broker(struct bk_core *core)
{
    struct bk_record record = { .kind = BK_RECORD_SESSION, .id = BK_STORED_BROKER_ID };
    record.session = (struct bk_session_record){ .kind = BK_STORED_BROKER_KIND,
                                                 .user_id = (int64_t)core->broker_id };
    if (core->journal)
        put(core, &record, false);
}

void bk_persist_clock(struct bk_core *core)
{
    if (!core->journal || core->restore)
        return;
    struct bk_record record = { .kind = BK_RECORD_CLOCK, .id = BK_CLOCK_ID };
    record.clock = bk_clock_read(core);
    put(core, &record, false);
    core->clock.stored_ms = core->now_ms;
}

static void forget_session(struct bk_core *core, struct bk_session *session)
{
    (void)core;
    session->recorded = false;
    struct bk_will *will = bk_will_of(session);
    if (will) {
        will->stored = false;
        will->message->stored = 0;
    }
    for (enum bk_stage stage = 0; stage < BK_STAGE_RELEASED; stage++) {
        for (const struct bk_delivery *d = bk_queue_first(session, stage); d; d = d->next)
            d->message->stored = 0;
    }
}

static void rewrite_session(struct bk_core *core, struct bk_session *session)
{
    if (session->durable) {
        bk_persist_session(core, session);
        set_contents(core, session, true);
    } else {
        each_delivery(core, session, create_delivery);
    }
    bk_persist_will(core, session, true);
}

void bk_persist_everything(struct bk_core *core)
{
    bk_session_each(core, forget_session);
    for (size_t i = 0; i < tree_count(&core->retained); i++) {
        struct bk_message *message =
            CONTAINER_OF(tree_at(&core->retained, i), struct bk_retained, by_topic)->message;
        message->stored = 0;
        bk_persist_retained(core, message, true);
    }
    for (size_t i = 0; i < tree_count(&core->delayed); i++) {
        struct bk_delayed *delayed =
            CONTAINER_OF(tree_at(&core->delayed, i), struct bk_delayed, by_id);
        delayed->message->stored = 0;
        bk_persist_delayed(core, delayed, true);
    }
    bk_session_each(core, rewrite_session);
    bk_persist_broker(core);
    bk_persist_clock(core);
}

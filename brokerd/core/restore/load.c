#include "brokerd/core/restore/load.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/paging.h"
#include "brokerd/core/message/stored.h"
#include "brokerd/core/queue/backlog.h"
#include "brokerd/core/queue/pins.h"
#include "brokerd/core/queue/sanity.h"
#include "brokerd/core/route/group.h"
#include "brokerd/core/route/replay.h"
#include "brokerd/core/route/subscribe.h"
#include "brokerd/core/route/will.h"
#include "brokerd/core/session/notes.h"
#include "brokerd/core/session/receipts.h"
#include "brokerd/store/varint.h"
#include "common/access/rights_json.h"
#include "common/base/clock.h"

static int compare_loaded(const void *key, const void *element)
{
    uint64_t a = *(const uint64_t *)key;
    uint64_t b = ((const struct bk_loaded *)element)->id;
    return (a > b) - (a < b);
}

static void *find(const struct buf *objects, uint64_t id)
{
    const struct bk_loaded *found =
        objects->len ? bsearch(&id, objects->ptr, BUF_COUNT(objects, struct bk_loaded),
                               sizeof(struct bk_loaded), compare_loaded)
                     : NULL;
    return found ? found->object : NULL;
}

static struct bk_session *find_durable(const struct bk_load *load, uint64_t id)
{
    struct bk_session *session = find(&load->sessions, id);
    return session && bk_session_durable(session) ? session : NULL;
}

/* For a record that refers to it. */
static struct bk_message *claim(struct bk_message *message)
{
    message->refs++;
    message->stored++;
    return message;
}

static void raise_to(uint64_t *last, uint64_t id)
{
    if (id > *last)
        *last = id;
}

/* A time after the year 9999 is damage, and must not set the broker's clock. */
static void note_past(struct bk_load *load, int64_t time_ms)
{
    if (time_ms > load->latest_ms && time_ms <= CLOCK_LAST_MS)
        load->latest_ms = time_ms;
}

static bool load_clock(struct bk_load *load, const struct bk_record *record)
{
    struct bk_base *base = load->router->base;
    bk_clock_restore(&base->clock, &record->clock, base->io.clock_synchronized());
    load->clocked = true;
    return true;
}

static bool load_message(struct bk_load *load, const struct bk_record *record)
{
    struct bk_content content = bk_stored_content(record);
    raise_to(&load->router->base->last_id, content.sequence);
    if (!load->clocked)
        note_past(load, content.created_utc_ms);
    struct bk_message *message = bk_message_new_as(load->router->base, &content, record->id);
    bk_paging_loaded(load->router->base, message, record);
    *BUF_PUSH(&load->messages, struct bk_loaded) = (struct bk_loaded){ record->id, message };
    return true;
}

static bool load_session(struct bk_load *load, const struct bk_record *record)
{
    struct bk_sessions *sessions = load->router->sessions;
    const struct bk_session_record *r = &record->session;
    if (r->kind == BK_STORED_BROKER_KIND) {
        sessions->base->broker_id = (uint64_t)r->user_id;
        return true;
    }
    if (bk_session_find(sessions, (uint8_t)r->kind, r->name))
        return false;
    struct rights *rights = NULL;
    if (r->acl.len && !rights_deserialize(r->acl, &rights))
        rights = NULL; /* none until it logs in again */
    struct bk_account *account =
        bk_account_open(sessions->accounts, &(struct bk_identity){ r->source, (uint64_t)r->user_id,
                                                                   r->username, NULL });
    struct bk_session *session =
        bk_session_new(sessions, (uint8_t)r->kind, r->name, account, rights, record->id);
    bk_account_unref(sessions->accounts, account);
    rights_unref(rights);
    session->expiry_s = (uint32_t)r->expiry_s;
    session->recorded = true;
    session->queue.durable =
        r->expiry_s || (sessions->base->replication && r->kind == BK_KIND_CLIENT);
    session->since_ms = r->left_ms;
    bk_session_set_credentials(session,
                               bk_credentials_restore(r->address, r->certificate, r->binding));
    note_past(load, r->left_ms);
    if (r->kind == BK_KIND_GROUP)
        bk_group_new(sessions, session);
    *BUF_PUSH(&load->sessions, struct bk_loaded) = (struct bk_loaded){ record->id, session };
    return true;
}

static bool load_subscription(struct bk_load *load, const struct bk_record *record)
{
    struct bk_router *router = load->router;
    const struct bk_subscription_record *r = &record->subscription;
    struct bk_session *session = find_durable(load, (uint64_t)r->session);
    if (!session || session->kind == BK_KIND_GROUP || bk_subscribe_find(router, session, r->filter))
        return false;
    struct bk_subscription *sub = bk_subscribe_link(router, session, r->filter, record->id);
    sub->options = (uint8_t)r->options;
    sub->identifier = (uint32_t)r->identifier;
    if (r->replay_before && !sub->shared)
        bk_replay_restore(router, sub, (uint64_t)r->replay_before, r->replay_after);
    raise_to(&router->base->last_id, (uint64_t)r->replay_before);
    return true;
}

static bool load_delivery(struct bk_load *load, const struct bk_record *record)
{
    struct bk_sessions *sessions = load->router->sessions;
    const struct bk_delivery_record *r = &record->delivery;
    struct bk_session *session = find_durable(load, (uint64_t)r->session);
    struct bk_message *message = find(&load->messages, (uint64_t)r->message);
    /* The group may have ended, and its id must not come to mean another. */
    raise_to(&sessions->last_id, (uint64_t)r->group);
    bool at_origin = r->group == r->session;
    if (at_origin && !session) { /* a clean session held it, of a group that is no longer stored */
        bk_journal_delete(sessions->base->journal, record->kind, record->id);
        return true;
    }
    if (!session || (r->message && !message))
        return false;
    /* A group's messages only wait, and come from no other group. */
    if (session->kind == BK_KIND_GROUP && (r->packet_id || (r->group && !at_origin)))
        return false;

    const struct bk_session *group = at_origin ? NULL : find(&load->sessions, (uint64_t)r->group);
    struct bk_delivery_options options = bk_delivery_unpack((uint8_t)r->flags);
    if (!session->queue.is_origin) {
        options.identifiers = r->identifiers;
        options.topic = r->topic;
    }
    options.origin = group && group->kind == BK_KIND_GROUP ? bk_group_of(group)->origin : NULL;
    struct bk_content content;
    if (message) {
        content = bk_message_content(message);
        message->stored++;
    }
    struct bk_delivery *d =
        bk_delivery_new(&sessions->queues, &session->queue, message ? &content : NULL, &options);
    d->id = record->id;
    d->packet_id = (uint16_t)r->packet_id;
    bk_queue_append(&sessions->queues, &session->queue,
                    !message       ? BK_STAGE_RELEASED
                    : d->packet_id ? BK_STAGE_RESEND
                                   : BK_STAGE_HEAD,
                    d);
    return true;
}

static bool load_receipt(struct bk_load *load, const struct bk_record *record)
{
    struct bk_session *session = find_durable(load, record->id >> 16);
    if (session)
        bk_receipts_restore(load->router->sessions, session, (uint16_t)record->id);
    return session;
}

/* Returns a reference. Version 1 kept only the writer's name, so its source reads as anonymous. */
static struct bk_account *open_writer(struct bk_router *router, struct bk_message *message,
                                      int64_t source, int64_t user_id)
{
    const struct bk_authenticator *auth = &router->base->auth;
    struct bk_identity writer = { source, (uint64_t)user_id,
                                  bk_message_content(message).sender_name, NULL };
    if (source == BK_SOURCE_ANONYMOUS && writer.name.len) {
        writer.user_id = auth->find_user_id(auth->context, writer.name);
        writer.source = writer.user_id ? BK_SOURCE_BUILTIN : BK_SOURCE_CERTIFICATE;
    }
    return bk_account_open(router->accounts, &writer);
}

static bool load_retained(struct bk_load *load, const struct bk_record *record)
{
    struct bk_router *router = load->router;
    struct bk_message *message = find(&load->messages, record->id);
    if (!message || message->id != record->id ||
        bytes_starts_with(bk_message_topic(message), BYTES("$SYS/")))
        return false;
    /* Damage has cost the deletion of an earlier value. */
    struct bk_retained *earlier = bk_retained_find(&router->retained, bk_message_topic(message));
    if (earlier) {
        bk_retained_remove(&router->retained, earlier);
        load->rejected++;
    }
    struct bk_account *writer =
        open_writer(router, message, record->retained.source, record->retained.user_id);
    bk_retained_add(&router->retained, writer, claim(message));
    bk_account_unref(router->accounts, writer);
    return true;
}

static bool load_delayed(struct bk_load *load, const struct bk_record *record)
{
    struct bk_router *router = load->router;
    const struct bk_delayed_record *r = &record->delayed;
    struct bk_message *message = find(&load->messages, record->id);
    if (!message || message->id != record->id)
        return false;
    struct bk_account *writer = open_writer(router, message, r->source, r->user_id);
    struct bk_delayed *delayed =
        bk_delayed_add(&router->delayed, claim(message), r->due_ms, writer,
                       bk_credentials_restore(r->address, r->certificate, BYTES("")));
    if (writer->source != r->source)
        bk_delayed_store(&router->delayed, delayed, false);
    bk_account_unref(router->accounts, writer);
    return true;
}

static bool load_will(struct bk_load *load, const struct bk_record *record)
{
    struct bk_session *session = find(&load->sessions, record->id);
    struct bk_message *message = find(&load->messages, (uint64_t)record->will.message);
    if (!session || bk_session_account(session)->source == BK_SOURCE_BROKER || !message ||
        bk_message_is_paged_out(message) || message->id != (uint64_t)record->will.message)
        return false;
    bk_will_attach(load->router, session,
                   (struct bk_will){ .message = claim(message),
                                     .expiry_s = record->will.expiry_s,
                                     .delay_s = (uint32_t)record->will.delay_s,
                                     .stored = true });
    return true;
}

/* A single broker deletes them. Its ids then go on above every sequence of the cluster, with which
 * the node's own note starts, so that its store can seed another. */
static bool load_node_note(struct bk_load *load, const struct bk_record *record,
                           struct bk_session *session)
{
    const struct bk_note_record *r = &record->note;
    struct bk_base *base = load->router->base;
    struct bytes value = r->value;
    uint64_t sequence;
    bool of_broker = r->session == BK_STORED_BROKER_ID;
    if (of_broker && bk_varint_take(&value, &sequence) && sequence < UINT64_C(1) << 60)
        raise_to(&base->last_id, sequence + BK_SEQUENCES_PER_RECORD);
    if (!base->replication) {
        bk_journal_delete(base->journal, record->kind, record->id);
        return true;
    }
    if (!of_broker)
        return session &&
               bk_notes_restore(load->router->sessions, session, record->id, r->key, r->value);
    load->node_id = record->id;
    load->node.len = 0;
    buf_append(&load->node, r->value);
    return true;
}

static bool load_note(struct bk_load *load, const struct bk_record *record)
{
    const struct bk_note_record *r = &record->note;
    struct bk_session *session = find_durable(load, (uint64_t)r->session);
    raise_to(&load->router->base->last_id, record->id);
    bool of_broker = r->session == BK_STORED_BROKER_ID;
    if (bytes_equal(r->key, BK_NODE_NOTE) &&
        (of_broker || !session || session->kind == BK_KIND_CLIENT))
        return load_node_note(load, record, session);
    if (of_broker)
        return bk_seen_restore(&load->router->seen, record->id, r->value);
    return session &&
           bk_notes_restore(load->router->sessions, session, record->id, r->key, r->value);
}

/* That of a clean session, or of one that is lost, is deleted chunk by chunk. */
static bool load_backlog(struct bk_load *load, const struct bk_record *record)
{
    struct bk_sessions *sessions = load->router->sessions;
    const struct bk_backlog_record *r = &record->backlog;
    struct bk_session *session = r->durable ? find_durable(load, (uint64_t)r->session) : NULL;
    if (session && session->queue.lists && session->queue.lists->backlog)
        session = NULL;
    raise_to(&sessions->base->last_id, (uint64_t)r->last_id);
    raise_to(&sessions->last_id, (uint64_t)r->last_group);
    load->rejected += r->durable && !session;
    bk_backlog_restore(&sessions->queues, session ? &session->queue : NULL, record);
    return true;
}

static bool load_pin(struct bk_load *load, const struct bk_record *record)
{
    struct bk_queues *queues = &load->router->sessions->queues;
    struct bk_message *message = find(&load->messages, record->id);
    if (!message || !queues->all_backlogs.first)
        return false;
    bk_pins_restore(queues, message, (uint64_t)record->pin.count);
    return true;
}

static bool load_loss(struct bk_load *load, const struct bk_record *record)
{
    return bk_loss_list_restore(&load->router->sessions->losses, record);
}

void bk_load_record(struct bk_load *load, const struct bk_record *record)
{
    static bool (*const loaders[BK_RECORD_KIND_COUNT])(struct bk_load *,
                                                       const struct bk_record *) = {
        [BK_RECORD_MESSAGE] = load_message,
        [BK_RECORD_SESSION] = load_session,
        [BK_RECORD_SUBSCRIPTION] = load_subscription,
        [BK_RECORD_DELIVERY] = load_delivery,
        [BK_RECORD_RECEIPT] = load_receipt,
        [BK_RECORD_RETAINED] = load_retained,
        [BK_RECORD_DELAYED] = load_delayed,
        [BK_RECORD_WILL] = load_will,
        [BK_RECORD_CLOCK] = load_clock,
        [BK_RECORD_NOTE] = load_note,
        [BK_RECORD_BACKLOG] = load_backlog,
        [BK_RECORD_PIN] = load_pin,
        [BK_RECORD_LOSS] = load_loss,
    };
    struct bk_base *base = load->router->base;
    bool sane = bk_record_is_sane(record);
    if (sane && record->kind <= BK_RECORD_DELIVERY)
        raise_to(record->kind == BK_RECORD_SESSION ? &load->router->sessions->last_id
                                                   : &base->last_id,
                 record->id);
    if (!sane || !loaders[record->kind](load, record)) {
        bk_journal_delete(base->journal, record->kind, record->id);
        load->rejected++;
    }
}

void bk_load_end_messages(struct bk_load *load, bool delete_unclaimed)
{
    struct bk_base *base = load->router->base;
    for (size_t i = 0; i < BUF_COUNT(&load->messages, struct bk_loaded); i++) {
        struct bk_message *message = BUF_ITEMS(&load->messages, struct bk_loaded)[i].object;
        if (delete_unclaimed && !message->stored)
            bk_journal_delete(base->journal, BK_RECORD_MESSAGE, bk_message_record_id(message));
        bk_message_unref(base, message);
    }
    buf_deinit(&load->messages);
}

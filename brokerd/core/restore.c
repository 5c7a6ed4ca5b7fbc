#include "brokerd/core/restore.h"

#include <stdlib.h>

#include "brokerd/core/group.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/receipts.h"
#include "brokerd/core/replay.h"
#include "brokerd/core/retained.h"
#include "brokerd/core/sanity.h"
#include "brokerd/core/will.h"
#include "common/text/log.h"

struct loaded {
    uint64_t id;
    void *object;
};

struct bk_restore {
    struct buf messages; /* struct loaded, by id; each holds a reference */
    struct buf sessions;
    struct buf cut_off; /* struct bk_session *: those that were connected at the stop */
    size_t rejected;
    bool clocked;      /* the store has a clock; otherwise its times are UTC */
    int64_t latest_ms; /* of those times that were past when they were written */
};

static int compare_loaded(const void *key, const void *element)
{
    uint64_t a = *(const uint64_t *)key;
    uint64_t b = ((const struct loaded *)element)->id;
    return (a > b) - (a < b);
}

static void *find(const struct buf *objects, uint64_t id)
{
    const struct loaded *found = objects->len
                                     ? bsearch(&id, objects->ptr, BUF_COUNT(objects, struct loaded),
                                               sizeof(struct loaded), compare_loaded)
                                     : NULL;
    return found ? found->object : NULL;
}

static struct bk_session *find_durable(const struct bk_core *core, uint64_t id)
{
    struct bk_session *session = find(&core->restore->sessions, id);
    return session && session->durable ? session : NULL;
}

static struct bk_message *claim(struct bk_message *message)
{
    message->refs++;
    message->stored++;
    return message;
}

static void note_past(struct bk_restore *restore, int64_t time_ms)
{
    if (time_ms > restore->latest_ms)
        restore->latest_ms = time_ms;
}

static bool load_clock(struct bk_core *core, const struct bk_record *record)
{
    bk_clock_restore(core, &record->clock);
    core->restore->clocked = true;
    return true;
}

static bool load_message(struct bk_core *core, const struct bk_record *record)
{
    const struct bk_message_record *r = &record->message;
    struct bk_content content = {
        .topic = r->topic,
        .properties = r->properties,
        .payload = r->payload,
        .sender = r->sender,
        .sender_name = r->sender_name,
        .path = r->path,
        .id = record->id,
        .created_utc_ms = r->created_ms,
        .expires_ms = r->expires_ms ? r->expires_ms : BK_NEVER,
        .qos = (uint8_t)r->qos,
        .retain = r->retain,
    };
    if (!core->restore->clocked)
        note_past(core->restore, r->created_ms);
    *BUF_PUSH(&core->restore->messages, struct loaded) =
        (struct loaded){ record->id, bk_message_new(core, &content) };
    return true;
}

static bool load_session(struct bk_core *core, const struct bk_record *record)
{
    const struct bk_session_record *r = &record->session;
    if (r->kind == BK_STORED_BROKER_KIND) {
        core->broker_id = (uint64_t)r->user_id;
        return true;
    }
    if (bk_session_find(core, r->kind, r->name))
        return false;
    struct bk_identity identity = { r->source, (uint64_t)r->user_id, r->username, NULL };
    if (r->acl.len && !acl_deserialize(r->acl, &identity.acl))
        identity.acl = NULL; /* no rights until it logs in again */
    struct bk_session *session = bk_session_new(core, r->kind, r->name, &identity, record->id);
    acl_unref(identity.acl);
    session->expiry_s = (uint32_t)r->expiry_s;
    session->recorded = true;
    session->durable = r->expiry_s != 0;
    bk_session_set_credentials(session,
                               bk_credentials_restore(r->address, r->certificate, r->binding));
    session->since_ms = r->left_ms;
    note_past(core->restore, r->left_ms);
    if (!r->left_ms)
        *BUF_PUSH(&core->restore->cut_off, struct bk_session *) = session;
    if (r->kind == BK_SESSION_GROUP)
        bk_group_new(core, session);
    *BUF_PUSH(&core->restore->sessions, struct loaded) = (struct loaded){ record->id, session };
    return true;
}

static bool load_subscription(struct bk_core *core, const struct bk_record *record)
{
    const struct bk_subscription_record *r = &record->subscription;
    struct bk_session *session = find_durable(core, (uint64_t)r->session);
    if (!session || session->kind == BK_SESSION_GROUP ||
        bk_subscription_find(core, session, r->filter))
        return false;
    struct bk_subscription *sub = bk_subscription_add(core, session, r->filter, record->id);
    sub->options = (uint8_t)r->options;
    sub->identifier = (uint32_t)r->identifier;
    if (r->replay_before && !sub->shared)
        bk_replay_restore(core, sub, (uint64_t)r->replay_before, r->replay_after);
    if ((uint64_t)r->replay_before > core->last_id)
        core->last_id = (uint64_t)r->replay_before;
    return true;
}

static bool load_delivery(struct bk_core *core, const struct bk_record *record)
{
    const struct bk_delivery_record *r = &record->delivery;
    struct bk_session *session = find_durable(core, (uint64_t)r->session);
    struct bk_message *message = find(&core->restore->messages, (uint64_t)r->message);
    /* The group may have ended, and its id must not come to mean another. */
    if ((uint64_t)r->group > core->last_session_id)
        core->last_session_id = (uint64_t)r->group;
    bool on_loan = r->group == r->session;
    if (on_loan && !session) { /* from a group that is no longer stored */
        bk_journal_delete(core->journal, record->kind, record->id);
        return true;
    }
    if (!session || (r->message && !message))
        return false;
    /* A group's messages only wait, and come from no other group. */
    if (session->kind == BK_SESSION_GROUP && (r->packet_id || (r->group && !on_loan)))
        return false;
    const struct bk_session *group =
        on_loan ? NULL : find(&core->restore->sessions, (uint64_t)r->group);
    struct bk_terms terms = { (uint8_t)r->flags, r->identifiers,
                              group && group->extra ? group->extra->group : NULL, r->topic };
    struct bk_content content;
    if (message) {
        content = bk_message_content(message);
        message->stored++;
    }
    struct bk_delivery *d = bk_delivery_new(core, session, message ? &content : NULL, &terms);
    d->id = record->id;
    d->packet_id = (uint16_t)r->packet_id;
    bk_queue_append(core, session,
                    !message       ? BK_STAGE_RELEASED
                    : d->packet_id ? BK_STAGE_RESEND
                                   : BK_STAGE_WAITING,
                    d);
    return true;
}

static bool load_receipt(struct bk_core *core, const struct bk_record *record)
{
    struct bk_session *session = find_durable(core, record->id >> 16);
    if (session)
        bk_receipts_add(core, session, (uint16_t)record->id);
    return session;
}

static bool load_retained(struct bk_core *core, const struct bk_record *record)
{
    struct bk_message *message = find(&core->restore->messages, record->id);
    if (!message)
        return false;
    struct bytes topic = bk_message_topic(message);
    if (bytes_starts_with(topic, BYTES("$SYS/")))
        return false;
    /* Damage has cost the deletion of an earlier value. */
    struct tree_node *earlier = tree_find(&core->retained, &topic);
    if (earlier) {
        bk_retained_remove(core, CONTAINER_OF(earlier, struct bk_retained, by_topic));
        core->restore->rejected++;
    }
    bk_retained_add(core, claim(message));
    return true;
}

static bool load_delayed(struct bk_core *core, const struct bk_record *record)
{
    const struct bk_delayed_record *r = &record->delayed;
    struct bk_message *message = find(&core->restore->messages, record->id);
    if (!message)
        return false;
    struct bk_identity sender = { r->source, (uint64_t)r->user_id,
                                  bk_message_content(message).sender_name, NULL };
    /* Version 1 kept only the sender's name. */
    bool unattributed = r->source == BK_SOURCE_ANONYMOUS && sender.name.len;
    if (unattributed) {
        sender.user_id = core->auth.find_user_id(core->auth.context, sender.name);
        sender.source = sender.user_id ? BK_SOURCE_BUILTIN : BK_SOURCE_CERTIFICATE;
    }
    struct bk_delayed *delayed =
        bk_delayed_add(core, claim(message), r->due_ms, &sender,
                       bk_credentials_restore(r->address, r->certificate, BYTES("")));
    if (unattributed)
        bk_persist_delayed_changed(core, delayed);
    return true;
}

static bool load_will(struct bk_core *core, const struct bk_record *record)
{
    struct bk_session *session = find(&core->restore->sessions, record->id);
    struct bk_message *message = find(&core->restore->messages, (uint64_t)record->will.message);
    if (!session || session->owner->source == BK_SOURCE_BROKER || !message)
        return false;
    bk_session_extra(session)->will = (struct bk_will){ claim(message), record->will.expiry_s,
                                                        (uint32_t)record->will.delay_s, true, 0 };
    core->kept_bytes += bk_message_size(message);
    return true;
}

static struct bk_restore *restore_of(struct bk_core *core)
{
    if (!core->restore)
        core->restore = mem_zalloc(sizeof *core->restore);
    return core->restore;
}

void bk_restore_record(struct bk_core *core, const struct bk_record *record)
{
    static bool (*const load[BK_RECORD_KIND_COUNT])(struct bk_core *, const struct bk_record *) = {
        [BK_RECORD_MESSAGE] = load_message,
        [BK_RECORD_SESSION] = load_session,
        [BK_RECORD_SUBSCRIPTION] = load_subscription,
        [BK_RECORD_DELIVERY] = load_delivery,
        [BK_RECORD_RECEIPT] = load_receipt,
        [BK_RECORD_RETAINED] = load_retained,
        [BK_RECORD_DELAYED] = load_delayed,
        [BK_RECORD_WILL] = load_will,
        [BK_RECORD_CLOCK] = load_clock,
    };
    struct bk_restore *restore = restore_of(core);
    uint64_t *last = record->kind == BK_RECORD_SESSION ? &core->last_session_id : &core->last_id;
    bool sane = bk_record_is_sane(record);
    if (sane && record->kind <= BK_RECORD_DELIVERY && record->id > *last)
        *last = record->id;
    if (!sane || !load[record->kind](core, record)) {
        bk_journal_delete(core->journal, record->kind, record->id);
        restore->rejected++;
    }
}

static void end_loading(struct bk_core *core, bool delete_unclaimed)
{
    struct bk_restore *restore = restore_of(core);
    for (size_t i = 0; i < BUF_COUNT(&restore->messages, struct loaded); i++) {
        struct bk_message *message = BUF_ITEMS(&restore->messages, struct loaded)[i].object;
        if (delete_unclaimed && !message->stored)
            bk_journal_delete(core->journal, BK_RECORD_MESSAGE, message->id);
        bk_message_unref(core, message);
    }
    buf_deinit(&restore->messages);
    buf_deinit(&restore->sessions);
    buf_deinit(&restore->cut_off);
    free(restore);
    core->restore = NULL;
}

void bk_restore_abandon(struct bk_core *core)
{
    end_loading(core, false);
    bk_core_clear(core);
    core->journal->pending.len = 0;
}

static int compare_absence(const void *a, const void *b)
{
    const struct bk_session *first = ((const struct loaded *)a)->object;
    const struct bk_session *second = ((const struct loaded *)b)->object;
    return (first->since_ms > second->since_ms) - (first->since_ms < second->since_ms);
}

/* Sessions were loaded by id, and each owner keeps its own by how long they have been away. */
static void order_by_absence(struct bk_core *core, struct buf *sessions)
{
    size_t count = BUF_COUNT(sessions, struct loaded);
    if (count)
        qsort(sessions->ptr, count, sizeof(struct loaded), compare_absence);
    for (size_t i = 0; i < count; i++) {
        struct bk_session *session = BUF_ITEMS(sessions, struct loaded)[i].object;
        if (session->kind == BK_SESSION_CLIENT) {
            bk_owner_remove(core, session->owner, &session->in_owner, false);
            bk_owner_add(core, session->owner, &session->in_owner, false);
        }
    }
}

/* False if it is a built-in user who has been deleted. *acl is set only for one who has not. */
static bool find_user(const struct bk_core *core, const struct bk_owner *owner, struct acl **acl)
{
    bool enabled;
    return owner->source != BK_SOURCE_BUILTIN ||
           core->auth.find_user(core->auth.context, owner->user_id, bk_owner_name(owner), acl,
                                &enabled);
}

/* False if its user has been deleted. */
static bool find_rights(struct bk_core *core, struct bk_session *session)
{
    struct acl *acl = session->acl;
    if (!find_user(core, session->owner, &acl))
        return false;
    bk_session_set_acl(session, acl);
    return true;
}

static void restore_rights(struct bk_core *core, struct bk_session *session)
{
    find_rights(core, session);
}

static void end_if_abandoned(struct bk_core *core, struct bk_session *session)
{
    if (session->kind == BK_SESSION_GROUP && !session->extra->group->members) {
        bk_group_end(core, session->extra->group);
    } else if (!find_rights(core, session)) {
        bk_will_review(core, session);
        bk_session_erase(core, session, REASON_USER_DELETED);
    }
}

static void drop_delayed_of_deleted_users(struct bk_core *core)
{
    for (size_t i = tree_count(&core->delayed); i-- > 0;) {
        struct bk_delayed *delayed =
            CONTAINER_OF(tree_at(&core->delayed, i), struct bk_delayed, by_id);
        struct acl *acl;
        if (!find_user(core, delayed->owner, &acl))
            bk_delayed_drop(core, delayed, REASON_USER_DELETED);
    }
}

static void grant_grace(struct bk_core *core, struct bk_session *holder)
{
    struct bk_will *will = bk_will_of(holder);
    if (will)
        will->not_before_ms = core->now_ms + (int64_t)core->settings.will_grace_s * 1000;
}

static bool can_defer(const struct bk_core *core, const struct bk_session *session)
{
    return session->kind == BK_SESSION_CLIENT && bk_will_of(session) &&
           !bk_session_find(core, BK_SESSION_WILL, bk_session_name(session));
}

/* Those that were connected at the stop count as having left now, also after another crash. */
static void mark_absent(struct bk_core *core, const struct buf *cut_off)
{
    for (size_t i = 0; i < BUF_COUNT(cut_off, struct bk_session *); i++) {
        struct bk_session *session = BUF_ITEMS(cut_off, struct bk_session *)[i];
        session->since_ms = core->now_ms;
        bk_persist_session(core, session);
    }
}

static void defer_wills(struct bk_core *core, const struct buf *cut_off)
{
    for (size_t i = 0; i < BUF_COUNT(cut_off, struct bk_session *); i++) {
        struct bk_session *session = BUF_ITEMS(cut_off, struct bk_session *)[i];
        if (core->settings.will_grace_s && can_defer(core, session))
            bk_will_defer(core, session);
    }
}

static void catch_up(struct bk_core *core, struct bk_session *session)
{
    bk_queue_suspend(core, session);
    if (session->kind == BK_SESSION_WILL && !bk_will_of(session)) {
        bk_session_end(core, session, REASON_SESSION_ENDED);
    } else if (session->kind == BK_SESSION_WILL) {
        bk_session_schedule(core, session);
    } else if (session->kind == BK_SESSION_CLIENT) {
        /* A will that is due waits for the first turn, when the revocation lists are loaded. */
        if (can_defer(core, session) && (bk_will_due_ms(session) <= core->now_ms ||
                                         bk_session_expires_ms(session) <= core->now_ms))
            bk_will_defer(core, session);
        bk_session_timeout(core, session);
    }
}

void bk_restore_finish(struct bk_core *core)
{
    struct bk_restore *restore = restore_of(core);
    if (restore->rejected)
        log_warn("%zu records of broker.db made no sense and were deleted", restore->rejected);
    bk_clock_reach(core, restore->latest_ms);
    struct buf cut_off = restore->cut_off;
    restore->cut_off = (struct buf){ 0 };
    mark_absent(core, &cut_off);
    order_by_absence(core, &restore->sessions);
    end_loading(core, true);
    defer_wills(core, &cut_off);
    buf_deinit(&cut_off);
    bk_persist_broker(core);
    bk_persist_clock(core);
    bk_session_each(core, bk_persist_release_session); /* one stored for a will that is lost */
    for (struct heap_node *node; (node = heap_take(&core->retained_timers, core->now_ms));)
        bk_retained_timeout(core, CONTAINER_OF(node, struct bk_retained, timer));
    /* Every session has its rights back before any will, or a member's queue, is passed on. */
    bk_session_each(core, restore_rights);
    bk_session_each(core, end_if_abandoned);
    drop_delayed_of_deleted_users(core);
    bk_session_each_of(core, BK_SESSION_WILL, grant_grace);
    bk_session_each(core, catch_up);
}

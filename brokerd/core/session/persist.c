#include "brokerd/core/session/persist.h"

#include "brokerd/core/base/storage.h"
#include "brokerd/core/queue/records.h"
#include "brokerd/core/session/notes.h"
#include "brokerd/core/session/receipts.h"
#include "brokerd/core/session/subscription.h"
#include "common/access/rights_json.h"

void bk_persist_session(struct bk_sessions *sessions, struct bk_session *session)
{
    if (!sessions->base->journal)
        return;
    const struct bk_account *account = bk_session_account(session);
    /* The rules of the other sources are in users.json. */
    bool outside = account->source != BK_SOURCE_ANONYMOUS && account->source != BK_SOURCE_BUILTIN &&
                   account->source != BK_SOURCE_BROKER;
    char *acl = outside ? rights_serialize(session->rights) : NULL;
    const struct bk_credentials *credentials = bk_session_credentials(session);
    struct bk_record record = { .kind = BK_RECORD_SESSION, .id = session->queue.id };
    record.session = (struct bk_session_record){
        .name = bk_session_name(session),
        .username = bk_account_name(account),
        .acl = bytes_str(acl),
        .kind = session->kind,
        .source = account->source,
        .user_id = (int64_t)account->user_id,
        .expiry_s = session->expiry_s,
        .left_ms = session->kind == BK_KIND_CLIENT && session->online ? 0 : session->since_ms,
        .binding = bk_credentials_binding(credentials),
        .certificate = bk_credentials_certificate(credentials),
        .address = bk_credentials_ip(credentials),
    };
    bk_storage_put(sessions->base, &record, !session->recorded);
    session->recorded = true;
    free(acl);
}

void bk_persist_release(struct bk_sessions *sessions, struct bk_session *session)
{
    const struct bk_will *will = bk_session_will(session);
    if (!sessions->base->journal || !session->recorded || bk_session_durable(session) ||
        (will && will->stored))
        return;
    bk_journal_delete(sessions->base->journal, BK_RECORD_SESSION, session->queue.id);
    session->recorded = false;
}

static void store_contents(struct bk_sessions *sessions, struct bk_session *session, bool present)
{
    LIST_EACH (node, &session->subscriptions) {
        struct bk_subscription *sub = CONTAINER_OF(node, struct bk_subscription, in_session);
        if (present)
            bk_subscription_store(sessions, sub, true, 0, BYTES(""));
        else
            bk_subscription_unstore(sessions, sub);
    }
    bk_receipts_store_all(sessions, session, present);
    bk_notes_store_all(sessions, session, present);
}

void bk_persist_set_durable(struct bk_sessions *sessions, struct bk_session *session, bool durable)
{
    if (!sessions->base->journal || bk_session_durable(session) == durable)
        return;
    if (durable) {
        bk_persist_session(sessions, session);
        bk_records_set_durable(&sessions->queues, &session->queue, true);
        store_contents(sessions, session, true);
    } else {
        store_contents(sessions, session, false);
        bk_records_set_durable(&sessions->queues, &session->queue, false);
        bk_persist_release(sessions, session);
    }
}

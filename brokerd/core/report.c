/* Events about a session, and the counts of what it has lost. */
#include "brokerd/core/client.h"

void bk_session_report(struct bk_core *core, const struct bk_session *session,
                       struct bk_event event)
{
    if (session) {
        event.client_id = bk_session_name(session);
        event.username = bk_owner_name(session->owner);
        event.peer = session->client ? &session->client->peer : NULL;
    }
    bk_core_report(core, &event);
}

static void count_drop(struct bk_core *core, struct bk_session *session, enum reason why)
{
    core->stats.dropped++;
    core->stats.drops[why]++;
    if (!session)
        return;
    struct buf *drops = &bk_session_extra(session)->drops;
    size_t i = 0;
    while (i < BUF_COUNT(drops, struct bk_drop_count) &&
           BUF_ITEMS(drops, struct bk_drop_count)[i].reason != why)
        i++;
    if (i == BUF_COUNT(drops, struct bk_drop_count))
        *BUF_PUSH(drops, struct bk_drop_count) = (struct bk_drop_count){ why, 0 };
    BUF_ITEMS(drops, struct bk_drop_count)[i].count++;
}

void bk_session_drop(struct bk_core *core, struct bk_session *session, enum reason why,
                     struct bytes topic)
{
    count_drop(core, session, why);
    /* This one is routine, and may concern a whole fleet at once: one event an absence will do. */
    if (why == REASON_OFFLINE_QOS0 && session->kind != BK_SESSION_GROUP) {
        if (session->absence_noted)
            return;
        session->absence_noted = true;
    }
    bk_session_report(core, session,
                      (struct bk_event){ .type = EVENT_DROPPED, .reason = why, .topic = topic });
}

void bk_session_deny(struct bk_core *core, struct bk_session *session, enum reason why,
                     struct bytes topic)
{
    count_drop(core, session, why);
    bk_session_report(core, session,
                      (struct bk_event){ .type = EVENT_DENIED, .reason = why, .topic = topic });
}

#include "brokerd/core/route/arrival.h"

#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/route/will.h"
#include "brokerd/core/session/persist.h"
#include "brokerd/core/session/subscription.h"

/* Tokens without a name share an account, but not their sessions. A session that was stored without
 * a binding goes to the first that asks. */
bool bk_arrival_owns(const struct bk_arrival *arrival, const struct bk_session *session)
{
    struct bytes binding = bk_credentials_binding(bk_session_credentials(session));
    return bk_session_account(session) == arrival->account &&
           (!binding.len || arrival->bound_to_client_id || bytes_equal(binding, arrival->binding));
}

/* A client that is back in time has not died. If another has its id now, it will not be back. In a
 * cluster only the leader's clock counts, and it has not yet found the will due. */
void bk_arrival_settle_will(struct bk_router *router, const struct bk_arrival *arrival)
{
    struct bk_session *holder = bk_session_find(router->sessions, BK_KIND_WILL, arrival->client_id);
    if (!holder)
        return;
    bool in_time = router->base->replication || bk_will_due_ms(holder) > router->base->clock.now_ms;
    if (bk_arrival_owns(arrival, holder) && in_time)
        bk_will_cancel(router, holder);
    bk_lifetime_end(router, holder, REASON_SESSION_ENDED);
}

struct bk_session *bk_arrival_open(struct bk_router *router, const struct bk_arrival *arrival)
{
    struct bk_session *session =
        bk_session_find(router->sessions, BK_KIND_CLIENT, arrival->client_id);
    if (session && arrival->resumes) {
        bk_will_cancel(router, session); /* MQTT-3.1.3-9 */
        bk_subscription_set_rights(session, arrival->rights);
        return session;
    }
    if (session)
        bk_lifetime_end(router, session, REASON_SESSION_ENDED);
    return bk_session_new(router->sessions, BK_KIND_CLIENT, arrival->client_id, arrival->account,
                          arrival->rights, 0);
}

static struct bk_credentials *credentials_of(const struct bk_arrival *arrival)
{
    return arrival->will || arrival->certificate.len || arrival->binding.len
               ? bk_credentials_new(arrival->peer, arrival->certificate, arrival->binding)
               : NULL;
}

void bk_arrival_go_online(struct bk_router *router, const struct bk_arrival *arrival,
                          struct bk_session *session, struct bk_receiver *receiver)
{
    /* A node that restarts must still know the clean sessions of the others. */
    bool durable = arrival->expiry_s || router->base->replication;
    session->expiry_s = arrival->expiry_s;
    bk_session_set_credentials(session, credentials_of(arrival));
    bk_session_set_receiver(session, receiver);
    bk_session_set_online(router->sessions, session, true);
    if (bk_session_durable(session) && durable)
        bk_persist_session(router->sessions, session);
    bk_lifetime_set_durable(router, session, durable);
    if (arrival->will)
        bk_will_set(router, session, arrival->will);
}

/* Giving a client that has been let in its session. */
#pragma once

#include "brokerd/core/route/router.h"
#include "common/mqtt/packet.h"

/* All borrowed. */
struct bk_arrival {
    struct bytes client_id;
    struct bk_account *account;
    struct rights *rights;
    const struct address *peer;
    struct bytes certificate;
    struct bytes binding; /* this and the next as in struct bk_login_result */
    bool bound_to_client_id;
    const struct mqtt_publish *will; /* or NULL */
    uint32_t expiry_s;
    bool resumes;
};

/* Whether session is this client's own. */
bool bk_arrival_owns(const struct bk_arrival *arrival, const struct bk_session *session);

/* Ends the will that was deferred for its client id, if there is one. */
void bk_arrival_settle_will(struct bk_router *router, const struct bk_arrival *arrival);

/* Resumes or replaces the session, which is offline or absent. It is left without a receiver, and
 * bk_arrival_go_online() follows. */
struct bk_session *bk_arrival_open(struct bk_router *router, const struct bk_arrival *arrival);
void bk_arrival_go_online(struct bk_router *router, const struct bk_arrival *arrival,
                          struct bk_session *session, struct bk_receiver *receiver);

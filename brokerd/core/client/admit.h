/* Giving a client that has logged in its session, and telling it so in CONNACK. */
#pragma once

#include "brokerd/core/api/request.h"
#include "brokerd/core/client/handshake.h"
#include "brokerd/core/route/arrival.h"

/* What a CONNECT comes to. */
struct bk_admission {
    const struct bk_handshake *handshake;
    const struct mqtt_connect *connect;
    const struct bk_login_result *login;
    struct bk_arrival arrival;
    struct bk_session *old; /* that has the client id now */
    uint32_t asked_expiry_s;
    enum bk_request request;
};

/* False if it was refused and closed instead, or in a cluster waits for its claim. */
bool bk_admit(struct bk_clients *clients, struct bk_client *client,
              const struct bk_handshake *handshake, const struct bk_login_result *login);
/* The session expiry that a client gets for the one that it asks for. */
uint32_t bk_admit_expiry_s(const struct bk_base *base, uint32_t asked_s);

void bk_admit_take_over(struct bk_clients *clients, struct bk_client *rival,
                        const struct address *by);

/* The last step, once the client is its session's receiver. Frees connack. */
void bk_admit_welcome(struct bk_clients *clients, struct bk_client *client,
                      const struct bk_login_result *login, struct buf *connack);

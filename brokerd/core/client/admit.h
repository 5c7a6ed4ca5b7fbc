/* Giving a client that has logged in its session, and telling it so in CONNACK. */
#pragma once

#include "brokerd/core/client/handshake.h"

/* False if it was refused and closed instead. */
bool bk_admit(struct bk_clients *clients, struct bk_client *client,
              const struct bk_handshake *handshake, const struct bk_login_result *login);
/* The session expiry that a client gets for the one that it asks for. */
uint32_t bk_admit_expiry_s(const struct bk_base *base, uint32_t asked_s);

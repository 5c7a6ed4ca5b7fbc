/* Giving a client that has logged in its session, and telling it so in CONNACK. */
#pragma once

#include "brokerd/core/client.h"

/* False if it was refused and closed instead. assigned says that we chose its client id. */
bool bk_admit(struct bk_core *core, struct bk_client *client, const struct mqtt_connect *connect,
              bool assigned, const struct bk_login_result *login);

/* The session expiry that a client gets for the one that it asks for. */
uint32_t bk_admit_expiry_s(const struct bk_core *core, uint32_t asked_s);

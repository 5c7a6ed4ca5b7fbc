/* The topic aliases that an open client has set. */
#pragma once

#include "brokerd/core/client/client.h"

/* Empty if it has not been set. alias is at least 1. */
struct bytes bk_aliases_get(const struct bk_client *client, uint32_t alias);
/* False if its account has no room for it. */
bool bk_aliases_set(struct bk_clients *clients, struct bk_client *client, uint32_t alias,
                    struct bytes topic);
void bk_aliases_clear(struct bk_clients *clients, struct bk_client *client);

/* Counts connected clients by IP address, but only while maxConnectionsPerAddress is set. */
#pragma once

#include "brokerd/core/account/account.h"

/* replaced is the address of the connection that this one takes over, or NULL. */
bool bk_addresses_admit(const struct bk_accounts *accounts, const struct address *peer,
                        const struct address *replaced);
void bk_addresses_add(struct bk_accounts *accounts, const struct address *peer);
void bk_addresses_remove(struct bk_accounts *accounts, const struct address *peer);

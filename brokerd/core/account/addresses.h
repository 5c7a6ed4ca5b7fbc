/* Counts connected clients by IP address, but only while maxConnectionsPerAddress is set. */
#pragma once

#include "brokerd/core/account/account.h"

size_t bk_addresses_count(const struct bk_accounts *accounts, const struct address *peer);
void bk_addresses_add(struct bk_accounts *accounts, const struct address *peer);
void bk_addresses_remove(struct bk_accounts *accounts, const struct address *peer);

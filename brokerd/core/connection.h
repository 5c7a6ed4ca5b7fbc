/* The events of a client's socket. A client is valid until io.close is called for it, or until it
 * is lost. */
#pragma once

#include "common/base/address.h"
#include "common/base/bytes.h"
#include "proto-ipc/reasons/reason.h"

struct bk_client;
struct bk_core;

/* entrance, below 8, stands for its listener, and only comes back in a bk_presence_change. */
struct bk_client *bk_connection_open(struct bk_core *core, void *conn, const struct address *peer,
                                     uint8_t entrance);
/* data is borrowed for the call. */
void bk_connection_received(struct bk_client *client, struct bytes data);
void bk_connection_writable(struct bk_client *client);
/* Ends a loan (api/io.h) of which sent bytes went out. client is NULL if it is no longer valid. */
void bk_connection_returned(struct bk_core *core, struct bk_client *client, void *loan,
                            size_t sent);
/* detail may be NULL. */
void bk_connection_lost(struct bk_client *client, enum reason why, const char *detail);

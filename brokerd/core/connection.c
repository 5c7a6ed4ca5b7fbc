#include "brokerd/core/connection.h"

#include "brokerd/core/client/close.h"
#include "brokerd/core/client/reader.h"
#include "brokerd/core/layers.h"

struct bk_client *bk_connection_open(struct bk_core *core, void *conn, const struct address *peer,
                                     uint8_t entrance)
{
    struct bk_client *client = bk_client_new(&core->clients, conn, peer);
    client->entrance = entrance;
    return client;
}

void bk_connection_received(struct bk_client *client, struct bytes data)
{
    bk_reader_received(bk_clients_of(client), client, data);
}

void bk_connection_writable(struct bk_client *client)
{
    client->blocked = false;
    bk_client_touch(bk_clients_of(client), client)->out.ready.returned = NULL;
}

void bk_connection_returned(struct bk_core *core, struct bk_client *client, void *loan, size_t sent)
{
    if (!client || !bk_segments_loan_exceeds(loan, sent)) {
        bk_segments_take_back(&core->accounts, NULL, loan, sent);
        return;
    }
    client->blocked = true;
    bk_segments_take_back(&core->accounts, &bk_client_touch(&core->clients, client)->out.ready,
                          loan, sent);
    bk_client_charge_buffers(&core->clients, client);
}

void bk_connection_lost(struct bk_client *client, enum reason why, const char *detail)
{
    client->conn = NULL;
    bk_client_touch(bk_clients_of(client), client);
    /* A device may send CONNECT, PUBLISH and DISCONNECT in one go and hang up. */
    if (bk_client_has_stash(client) && (client->stalls || client->paused))
        bk_client_extra(client)->hang_up = why;
    else
        bk_close(bk_clients_of(client), client, why, 0, detail);
}

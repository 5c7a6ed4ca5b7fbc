/* Queuing packets for a client, and writing them: once at the end of the turn, or sooner when
 * much has piled up. */
#pragma once

#include "brokerd/core/client.h"

struct bk_pending *bk_output_new_pending(struct bk_core *core, struct bk_client *client);

/* Has the client looked at when the turn ends; until then it has the result as client->pending. */
static inline struct bk_pending *bk_output_touch(struct bk_core *core, struct bk_client *client)
{
    struct bk_pending *pending =
        client->pending ? client->pending : bk_output_new_pending(core, client);
    if (!list_linked(&pending->in_dirty))
        list_append(&core->dirty, &pending->in_dirty);
    return pending;
}

/* Has it looked at when the store next makes progress. */
void bk_output_await_store(struct bk_core *core, struct bk_client *client);
/* Discards client->pending with all that it holds. */
void bk_output_free_pending(struct bk_core *core, struct bk_client *client);

/* Makes what is queued from now on wait until all changes so far are committed. */
void bk_output_hold(struct bk_core *core, struct bk_client *client);

/* Queues the packet that has been encoded in core->packet, and empties that. */
void bk_output_packet(struct bk_core *core, struct bk_client *client);
/* code is left out below 5.0. */
void bk_output_ack(struct bk_core *core, struct bk_client *client, enum mqtt_type type,
                   uint16_t packet_id, enum mqtt_code code);
/* packet has content's properties and payload, and is size bytes long. */
void bk_output_publish(struct bk_core *core, struct bk_client *client, struct bk_content *content,
                       const struct mqtt_publish *packet, struct bytes extra, size_t size);

/* Whether another message may be queued. May write, to make room. */
bool bk_output_has_room(struct bk_core *core, struct bk_client *client);
/* So much is unsent that the client's own packets must wait. */
bool bk_output_overflows(const struct bk_client *client);
/* Needs client->pending. */
void bk_output_write(struct bk_core *core, struct bk_client *client);

#include "brokerd/core/client.h"

#include <stdlib.h>

#include "brokerd/core/addresses.h"
#include "brokerd/core/bridging.h"
#include "brokerd/core/buffers.h"
#include "brokerd/core/connect.h"
#include "brokerd/core/delivery.h"
#include "brokerd/core/inbound.h"
#include "brokerd/core/input.h"
#include "brokerd/core/output.h"

enum { CLOSE_TIMEOUT_MS = 2000, CATCH_UP_MS = 10000 };

struct bk_client *bk_client_open(struct bk_core *core, void *conn, const struct address *peer)
{
    struct bk_client *client = slab_take(&core->slab, sizeof *client);
    *client = (struct bk_client){ .core = core,
                                  .conn = conn,
                                  .peer = *peer,
                                  .heard_ms = core->now_ms,
                                  .max_packet_size = UINT32_MAX,
                                  .window = UINT16_MAX,
                                  .max_qos = 2 };
    core->stats.sockets++;
    bk_client_schedule(core, client);
    return client;
}

struct bk_client_extra *bk_client_extra(struct bk_client *client)
{
    if (!client->extra)
        client->extra = mem_zalloc(sizeof *client->extra);
    return client->extra;
}

void bk_client_shed_extra(struct bk_client *client)
{
    const struct bk_client_extra *extra = client->extra;
    if (extra->peer_id || extra->hang_up || extra->rates || extra->expires_utc_ms)
        return;
    free(client->extra);
    client->extra = NULL;
}

struct buf bk_client_all(const struct bk_core *core)
{
    struct buf all = { 0 };
    for (size_t i = 0; i < core->client_timers.count; i++)
        *BUF_PUSH(&all, struct bk_client *) =
            CONTAINER_OF(core->client_timers.slots[i].node, struct bk_client, timer);
    return all;
}

void bk_client_free(struct bk_core *core, struct bk_client *client)
{
    if (client->conn)
        core->io.close(client->conn);
    heap_remove(&core->client_timers, &client->timer);
    bk_output_free_pending(core, client);
    if (client->extra) {
        bk_inbound_forget_aliases(core, client);
        free(client->extra->rates);
        free(client->extra);
    }
    slab_give(&core->slab, client, sizeof *client);
}

/* The end of a span of silence. After a pause of the process there is time to read what came. */
static int64_t silent_until_ms(const struct bk_client *client, int64_t span_ms)
{
    int64_t due_ms = client->heard_ms + span_ms;
    int64_t caught_up_ms =
        client->core->clock.resumed_ms + (span_ms < CATCH_UP_MS ? span_ms : CATCH_UP_MS);
    return due_ms > caught_up_ms ? due_ms : caught_up_ms;
}

/* While we are the ones who keep a client waiting, its silence is not held against it. */
static int64_t silence_deadline_ms(const struct bk_client *client)
{
    if (!client->keep_alive_s || client->stalls & (BK_STALL_FLOOD | BK_STALL_STORE | BK_STALL_TURN))
        return BK_NEVER;
    return silent_until_ms(client, (int64_t)client->keep_alive_s * 1500);
}

static int64_t token_deadline_ms(const struct bk_client *client)
{
    const struct bk_core *core = client->core;
    return client->extra && client->extra->expires_utc_ms
               ? client->extra->expires_utc_ms - core->utc_ms + core->now_ms
               : BK_NEVER;
}

static int64_t deadline_ms(const struct bk_client *client)
{
    if (client->state == BK_CLIENT_NEW)
        return silent_until_ms(client, (int64_t)client->core->settings.connect_timeout_s * 1000);
    if (client->state == BK_CLIENT_CLOSING)
        return silent_until_ms(client, CLOSE_TIMEOUT_MS);
    if (client->state == BK_CLIENT_LOGGING_IN)
        return BK_NEVER; /* authentication has time-outs of its own */
    int64_t due_ms = silence_deadline_ms(client);
    if (token_deadline_ms(client) < due_ms)
        due_ms = token_deadline_ms(client);
    if (client->extra && client->stalls & BK_STALL_FLOOD && client->extra->resume_ms < due_ms)
        due_ms = client->extra->resume_ms;
    return due_ms;
}

/* Packets do not move the timer: it fires on time for an old one, and is then set again. */
void bk_client_schedule(struct bk_core *core, struct bk_client *client)
{
    heap_set(&core->client_timers, &client->timer, deadline_ms(client));
}

void bk_client_timeout(struct bk_core *core, struct bk_client *client)
{
    if (deadline_ms(client) > core->now_ms)
        bk_client_schedule(core, client);
    else if (client->state == BK_CLIENT_CLOSING)
        bk_client_free(core, client);
    else if (client->state == BK_CLIENT_NEW)
        bk_client_close(core, client, REASON_CONNECT_TIMEOUT, 0, NULL);
    else if (silence_deadline_ms(client) <= core->now_ms)
        bk_client_close(core, client, REASON_KEEPALIVE_TIMEOUT, MQTT_KEEP_ALIVE_TIMEOUT, NULL);
    else if (token_deadline_ms(client) <= core->now_ms)
        bk_client_close(core, client, REASON_TOKEN_EXPIRED, MQTT_NOT_AUTHORIZED, NULL);
    else
        bk_input_unstall(core, client, BK_STALL_FLOOD);
}

void bk_client_close(struct bk_core *core, struct bk_client *client, enum reason why,
                     enum mqtt_code code, const char *detail)
{
    if (client->state == BK_CLIENT_CLOSING)
        return;
    struct bk_session *session = client->session;
    const struct bk_bridging *bridging = bk_client_bridging(client);
    if (session && code && client->version == MQTT_V5) {
        /* The codes for the server's side of things are not a client's to send. */
        bool fit = !bridging || code == MQTT_MALFORMED_PACKET || code == MQTT_PROTOCOL_ERROR ||
                   code == MQTT_PACKET_TOO_LARGE;
        mqtt_encode_bare(&core->packet, MQTT_DISCONNECT, fit ? code : MQTT_UNSPECIFIED_ERROR);
        bk_output_packet(core, client);
    }
    if (bridging) {
        client->extra->bridging = NULL;
        bridging->hooks->closed(bridging->bridge, why, detail);
    } else if (session) {
        bk_session_report(
            core, session,
            (struct bk_event){ .type = EVENT_DISCONNECTED, .reason = why, .detail = detail });
        bk_addresses_remove(core, &client->peer);
    } else {
        bk_connect_refuse(core, client, why, code, detail);
    }
    client->state = BK_CLIENT_CLOSING;
    client->heard_ms = core->now_ms;
    bk_client_schedule(core, client);
    bk_output_touch(core, client);
    if (session)
        bk_session_detach(core, session);
}

enum mqtt_code bk_client_dismissal(enum reason why)
{
    switch (why) {
    case REASON_SHUTDOWN:
        return MQTT_SHUTTING_DOWN;
    case REASON_USER_DISABLED:
    case REASON_USER_DELETED:
    case REASON_CLIENT_CERTIFICATE_REVOKED:
    case REASON_ANONYMOUS_NOT_ALLOWED:
        return MQTT_NOT_AUTHORIZED;
    default:
        return MQTT_ADMINISTRATIVE_ACTION;
    }
}

void bk_client_reject(struct bk_core *core, struct bk_client *client, enum mqtt_code code,
                      const char *detail)
{
    enum reason why = code == MQTT_MALFORMED_PACKET      ? REASON_MALFORMED_PACKET
                      : code == MQTT_UNSUPPORTED_VERSION ? REASON_UNSUPPORTED_VERSION
                                                         : REASON_PROTOCOL_ERROR;
    bk_client_close(core, client, why, code, detail);
}

void bk_client_writable(struct bk_core *core, struct bk_client *client)
{
    client->blocked = false;
    bk_output_touch(core, client);
}

void bk_client_lost(struct bk_core *core, struct bk_client *client, enum reason why,
                    const char *detail)
{
    client->conn = NULL;
    bk_output_touch(core, client);
    /* A device may send CONNECT, PUBLISH and DISCONNECT in one go and hang up. */
    if (bk_client_has_stash(client) && (client->stalls || client->paused))
        bk_client_extra(client)->hang_up = why;
    else
        bk_client_close(core, client, why, 0, detail);
}

/* Whether its input can go on without anything having to happen first. */
static bool can_go_on(const struct bk_client *client)
{
    return (client->stalls & (BK_STALL_TURN | BK_STALL_STORE)) == BK_STALL_TURN ||
           (client->stalls & BK_STALL_OUTPUT && !bk_output_overflows(client));
}

void bk_client_attend(struct bk_core *core, struct bk_client *client)
{
    if (client->stalls & BK_STALL_OUTPUT) {
        bk_output_write(core, client);
        if (!bk_output_overflows(client))
            bk_input_unstall(core, client, BK_STALL_OUTPUT);
    }
    if (client->stalls & BK_STALL_TURN)
        bk_input_take_turn(core, client);
    bk_input_resume(core, client);
    bool more = client->session && bk_delivery_pump(core, client->session);
    bk_output_write(core, client);
    struct bk_pending *pending = client->pending;
    list_remove(&core->dirty, &pending->in_dirty);
    pending->replay_steps = 0;
    if (client->state == BK_CLIENT_CLOSING && !pending->out.first) {
        bk_client_free(core, client);
        return;
    }
    if (more || can_go_on(client)) {
        bk_output_touch(core, client);
    } else if (!pending->out.first && !pending->stash.len && !pending->copied_bytes &&
               !list_linked(&pending->in_holding)) {
        bk_output_free_pending(core, client);
        return;
    }
    bk_buffers_count(core, client);
}

#include "brokerd/bridge/link.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/mqtt/encode.h"

void bk_link_set_state(struct bk_link *link, enum bk_bridge_state state)
{
    if (state != link->status.state)
        link->status.since_utc_ms = bk_core_utc_ms(link->broker->core);
    link->status.state = state;
}

static void raise_event(struct bk_link *link, enum reason why, const char *detail)
{
    struct bk_event event = { .type = EVENT_BRIDGE,
                              .reason = why,
                              .client_id = bytes_str(link->config->name),
                              .detail = detail };
    bk_core_report(link->broker->core, &event);
}

void bk_link_report(struct bk_link *link, enum reason why, const char *format, ...)
{
    char text[2 * BK_LINK_ERROR_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);

    char error[BK_LINK_ERROR_MAX];
    bytes_copy_text(error, sizeof error, bytes_str(text));
    if (strcmp(error, link->error) != 0)
        raise_event(link, why, error);
    memcpy(link->error, error, sizeof error);
}

void bk_link_ready(struct bk_link *link)
{
    bk_link_set_state(link, BK_BRIDGE_CONNECTED);
    raise_event(link, REASON_BRIDGE_UP, link->config->address);
}

void bk_link_send(struct bk_link *link, struct buf *packet)
{
    if (!link->stream->accepted || packet->len <= link->peer.max_packet_size)
        bk_stream_send(link->stream, packet);
    buf_deinit(packet);
}

void bk_link_ping(struct bk_link *link)
{
    struct buf packet = { 0 };
    mqtt_encode_bare(&packet, MQTT_PINGREQ, 0);
    bk_link_send(link, &packet);
}

struct bk_bridge_status bk_link_status(const struct bk_link *link)
{
    struct bk_receiver_counts counts = bk_receiver_counts(&link->receiver);
    struct bk_bridge_status status = link->status;
    status.name = link->config->name;
    status.last_error = link->error;
    status.queued = counts.waiting + counts.to_resend + counts.in_flight;
    status.dropped = counts.dropped;
    return status;
}

#include "proto-ipc/websocket/handover.h"

enum { FORMAT_VERSION = 1, FLAG_TLS = 1 };
enum { AT_VERSION = 0, AT_FLAGS = 1, AT_IP = 2, AT_PORT = 18 };

void handover_encode(const struct handover *handover, uint8_t header[HANDOVER_HEADER_SIZE])
{
    header[AT_VERSION] = FORMAT_VERSION;
    header[AT_FLAGS] = handover->over_tls ? FLAG_TLS : 0;
    memcpy(header + AT_IP, handover->client.ip, sizeof handover->client.ip);
    header[AT_PORT] = (uint8_t)(handover->client.port >> 8);
    header[AT_PORT + 1] = (uint8_t)handover->client.port;
}

bool handover_decode(struct bytes message, struct handover *out)
{
    if (message.len < HANDOVER_HEADER_SIZE || message.ptr[AT_VERSION] != FORMAT_VERSION)
        return false;
    out->over_tls = message.ptr[AT_FLAGS] & FLAG_TLS;
    memcpy(out->client.ip, message.ptr + AT_IP, sizeof out->client.ip);
    out->client.port = (uint16_t)(message.ptr[AT_PORT] << 8 | message.ptr[AT_PORT + 1]);
    out->early = bytes_skip(message, HANDOVER_HEADER_SIZE);
    return true;
}

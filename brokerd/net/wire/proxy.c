#include "brokerd/net/wire/proxy.h"

#include <stdio.h>
#include <stdlib.h>

#define V1_SIGNATURE BYTES("PROXY ")
#define V2_SIGNATURE BYTES("\r\n\r\n\0\r\nQUIT\n")

enum { V1_MAX_LINE = 107, V2_FIXED_SIZE = 16 };
enum { V2_LOCAL = 0x20, V2_PROXY = 0x21 };
enum { V2_UNSPECIFIED, V2_IPV4, V2_IPV6, V2_UNIX };
enum { V2_LAST_TRANSPORT = 2 };

static bool read_port(const char *digits, uint16_t *port)
{
    unsigned long value = strtoul(digits, NULL, 10);
    *port = (uint16_t)value;
    return value <= UINT16_MAX && (digits[0] != '0' || !digits[1]);
}

static bool read_ip(const char *text, char family, struct address *out)
{
    return (strchr(text, ':') != NULL) == (family == '6') && address_parse_ip(out, text);
}

/* "TCP4 source destination source-port destination-port\r" */
static bool read_v1_fields(const char *text, struct address *client)
{
    char family[2];
    char ips[2][46];
    char ports[2][6];
    int end = 0;
    /* A blank in the format would stand for any amount of white space, or none. */
    if (sscanf(text, "TCP%1[46]%*1[ ]%45[^ ]%*1[ ]%45[^ ]%*1[ ]%5[0-9]%*1[ ]%5[0-9]%n", family,
               ips[0], ips[1], ports[0], ports[1], &end) != 5 ||
        strcmp(text + end, "\r") != 0)
        return false;

    struct address ends[2];
    for (int i = 0; i < 2; i++)
        if (!read_ip(ips[i], family[0], &ends[i]) || !read_port(ports[i], &ends[i].port))
            return false;
    *client = ends[0];
    return true;
}

static enum bk_parse parse_v1(struct bytes in, struct address *client, size_t *size)
{
    const uint8_t *newline = memchr(in.ptr, '\n', in.len < V1_MAX_LINE ? in.len : V1_MAX_LINE);
    if (!newline)
        return in.len < V1_MAX_LINE ? BK_PARSE_MORE : BK_PARSE_BAD;
    *size = (size_t)(newline - in.ptr) + 1;

    struct bytes fields = bytes_skip(bytes_of(in.ptr, *size - 1), V1_SIGNATURE.len);
    if (newline[-1] != '\r' || bytes_has(fields, 0))
        return BK_PARSE_BAD;
    if (bytes_starts_with(fields, BYTES("UNKNOWN")))
        return BK_PARSE_DONE;
    char text[V1_MAX_LINE];
    *bytes_put((uint8_t *)text, fields) = 0;
    return read_v1_fields(text, client) ? BK_PARSE_DONE : BK_PARSE_BAD;
}

/* Source and destination IP, then their ports. Any extensions behind them are ignored. */
static enum bk_parse read_v2_addresses(struct bytes body, size_t ip_size, struct address *client)
{
    if (body.len < 2 * ip_size + 4)
        return BK_PARSE_BAD;
    *client = (struct address){ .ip = { [10] = 0xff, [11] = 0xff } };
    memcpy(client->ip + sizeof client->ip - ip_size, body.ptr, ip_size);
    client->port = (uint16_t)(body.ptr[2 * ip_size] << 8 | body.ptr[2 * ip_size + 1]);
    return BK_PARSE_DONE;
}

static enum bk_parse parse_v2(struct bytes in, struct address *client, size_t *size)
{
    if (in.len < V2_FIXED_SIZE)
        return BK_PARSE_MORE;
    uint8_t command = in.ptr[12];
    uint8_t family = in.ptr[13] >> 4;
    uint8_t transport = in.ptr[13] & 15;
    struct bytes body = bytes_of(in.ptr + V2_FIXED_SIZE, (size_t)in.ptr[14] << 8 | in.ptr[15]);
    if (command != V2_LOCAL &&
        (command != V2_PROXY || family > V2_UNIX || transport > V2_LAST_TRANSPORT))
        return BK_PARSE_BAD;
    *size = V2_FIXED_SIZE + body.len;
    if (in.len < *size)
        return BK_PARSE_MORE;
    if (command == V2_LOCAL || family == V2_UNSPECIFIED || family == V2_UNIX ||
        transport == V2_UNSPECIFIED)
        return BK_PARSE_DONE;
    return read_v2_addresses(body, family == V2_IPV4 ? 4 : 16, client);
}

bool bk_proxy_announced(struct bytes in)
{
    return bytes_starts_with(in, V1_SIGNATURE) || bytes_starts_with(in, V2_SIGNATURE);
}

enum bk_parse bk_proxy_parse(struct bytes in, struct address *client, size_t *size)
{
    if (bytes_starts_with(in, V1_SIGNATURE))
        return parse_v1(in, client, size);
    if (bytes_starts_with(in, V2_SIGNATURE))
        return parse_v2(in, client, size);
    bool may_follow = bytes_starts_with(V1_SIGNATURE, in) || bytes_starts_with(V2_SIGNATURE, in);
    return may_follow ? BK_PARSE_MORE : BK_PARSE_BAD;
}

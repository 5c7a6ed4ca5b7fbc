#include "brokerd/net/wire/upgrade.h"

#include "proto-ipc/websocket/upgrade.h"

#define METHOD BYTES("GET ")

/* Takes the next line off *rest, without its ending. False if it has not ended yet. */
static bool next_line(struct bytes *rest, struct bytes *line)
{
    const uint8_t *newline = rest->len ? memchr(rest->ptr, '\n', rest->len) : NULL;
    if (!newline)
        return false;
    *line = bytes_of(rest->ptr, (size_t)(newline - rest->ptr));
    *rest = bytes_skip(*rest, line->len + 1);
    if (line->len && newline[-1] == '\r')
        line->len--;
    return true;
}

/* The length up to and including the empty line, or 0. */
static size_t request_size(struct bytes in)
{
    struct bytes rest = in;
    struct bytes line;
    while (next_line(&rest, &line))
        if (!line.len)
            return in.len - rest.len;
    return 0;
}

static void read_headers(struct bytes request, struct upgrade *upgrade)
{
    struct bytes line;
    while (next_line(&request, &line)) {
        const uint8_t *colon = memchr(line.ptr, ':', line.len);
        if (!colon)
            continue;
        struct bytes name = bytes_of(line.ptr, (size_t)(colon - line.ptr));
        upgrade_read_header(upgrade, name, bytes_skip(line, name.len + 1));
    }
}

static enum bk_parse refuse(struct buf *reply, const struct fault *fault)
{
    buf_printf(reply,
               "HTTP/1.1 400 Bad Request\r\n"
               "Connection: close\r\n"
               "Sec-WebSocket-Version: " UPGRADE_VERSION "\r\n"
               "Content-Type: text/plain\r\n"
               "Content-Length: %zu\r\n\r\n%s\n",
               strlen(fault->message) + 1, fault->message);
    return BK_PARSE_BAD;
}

static enum bk_parse switch_protocols(struct buf *reply, const struct upgrade *upgrade)
{
    buf_printf(reply,
               "HTTP/1.1 101 Switching Protocols\r\n"
               "Connection: Upgrade\r\n"
               "Upgrade: websocket\r\n"
               "Sec-WebSocket-Accept: %s\r\n",
               upgrade->accept);
    if (upgrade->protocol)
        buf_printf(reply, "Sec-WebSocket-Protocol: %s\r\n", upgrade->protocol);
    buf_append(reply, BYTES("\r\n"));
    return BK_PARSE_DONE;
}

enum bk_parse bk_upgrade_parse(struct bytes in, size_t *size, struct buf *reply,
                               struct fault *fault)
{
    if (!bytes_starts_with(in, METHOD) && !bytes_starts_with(METHOD, in)) {
        fault_format(fault, FAULT_INVALID_INPUT, "the request must be an HTTP GET");
        return refuse(reply, fault);
    }
    *size = request_size(in);
    if (!*size)
        return BK_PARSE_MORE;

    struct upgrade upgrade = { 0 };
    read_headers(bytes_of(in.ptr, *size), &upgrade);
    return upgrade_check(&upgrade, fault) ? switch_protocols(reply, &upgrade)
                                          : refuse(reply, fault);
}

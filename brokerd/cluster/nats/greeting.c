#include "brokerd/cluster/nats/greeting.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

#include "brokerd/core/api/node_io.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

enum { MAX_LINE_BYTES = 16384, HEADERS_BYTES = 4096 };

/* Those before it cannot sync every write, or may lose a stream to a kill. */
static const unsigned long oldest[] = { 2, 10, 27 };

static bool is_recent(const char *version)
{
    for (size_t i = 0; i < ARRAY_LEN(oldest); i++) {
        char *end;
        unsigned long part = strtoul(version, &end, 10);
        if (part != oldest[i])
            return part > oldest[i];
        version = end + (*end == '.');
    }
    return true;
}

static bool check_info(struct json_object *info, struct bk_greeting *out, struct fault *fault)
{
    bytes_copy_text(out->version, sizeof out->version, jsonx_bytes(jsonx_get(info, "version")));
    if (!is_recent(out->version))
        return fault_set(fault, FAULT_FORBIDDEN,
                         "has version %s, which can lose what it has acknowledged; install "
                         "nats-server %lu.%lu.%lu or later",
                         out->version, oldest[0], oldest[1], oldest[2]);
    if (!json_object_get_boolean(jsonx_get(info, "jetstream")))
        return fault_set(fault, FAULT_FORBIDDEN,
                         "runs without JetStream; add jetstream { store_dir: ..., sync_interval: "
                         "always } to its configuration");
    if (!jsonx_get(info, "cluster"))
        return fault_set(fault, FAULT_FORBIDDEN,
                         "runs alone, and the log needs three servers; add cluster { name: ..., "
                         "routes: [...] } to the configuration of each");
    if (json_object_get_boolean(jsonx_get(info, "tls_required")))
        return fault_set(fault, FAULT_FORBIDDEN,
                         "wants TLS from its clients; let it listen on loopback without, and keep "
                         "tls within cluster { }");
    if (json_object_get_int64(jsonx_get(info, "max_payload")) < BK_BATCH_MAX_BYTES + HEADERS_BYTES)
        return fault_set(fault, FAULT_FORBIDDEN,
                         "takes only small messages; set its max_payload to 1MB or more");
    return true;
}

bool bk_greeting_check(struct bytes line, struct bk_greeting *out, struct fault *fault)
{
    const struct bytes word = BYTES("INFO ");
    struct json_object *info =
        bytes_starts_with(line, word) ? jsonx_parse(bytes_skip(line, word.len), fault) : NULL;
    bool ok = json_object_is_type(info, json_type_object)
                  ? check_info(info, out, fault)
                  : fault_set(fault, FAULT_FORBIDDEN,
                              "is no NATS server; give cluster.url the port for clients");
    json_object_put(info);
    return ok;
}

static bool unreachable(int error, struct fault *fault)
{
    bool silent = error == EAGAIN || error == EINPROGRESS;
    return fault_set(fault, FAULT_UNAVAILABLE, "cannot be reached: %s",
                     uv_strerror(silent ? UV_ETIMEDOUT : uv_translate_sys_error(error)));
}

static bool read_line(const struct addrinfo *address, int timeout_ms, struct buf *line,
                      struct fault *fault)
{
    const struct timeval timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000L };
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return unreachable(errno, fault);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout); /* also bounds connect() */
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    bool ok = connect(fd, address->ai_addr, address->ai_addrlen) == 0 || unreachable(errno, fault);
    line->len = 0;
    while (ok && line->len < MAX_LINE_BYTES && !bytes_has(buf_bytes(line), '\n')) {
        ssize_t count = recv(fd, buf_reserve(line, MAX_LINE_BYTES), MAX_LINE_BYTES, 0);
        ok = count > 0 || unreachable(count ? errno : ECONNRESET, fault);
        line->len += ok ? (size_t)count : 0;
    }
    close(fd);
    const uint8_t *end = ok ? memchr(line->ptr, '\n', line->len) : NULL;
    line->len = end ? (size_t)(end - line->ptr) : 0;
    return ok;
}

bool bk_greeting_fetch(const char *url, int timeout_ms, struct bk_greeting *out,
                       struct fault *fault)
{
    const char *start = url + strlen("nats://");
    const char *colon = strrchr(start, ':');
    size_t bracket = *start == '[';
    char *host = bytes_dup(bytes_of(start + bracket, (size_t)(colon - start) - 2 * bracket));
    struct addrinfo *addresses = NULL;
    int error =
        getaddrinfo(host, colon + 1, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &addresses);
    free(host);
    if (error)
        return fault_set(fault, FAULT_UNAVAILABLE, "cannot be reached: %s", gai_strerror(error));
    struct buf line = { 0 };
    bool ok = false;
    for (const struct addrinfo *address = addresses; address && !ok; address = address->ai_next)
        ok = read_line(address, timeout_ms, &line, fault);
    ok = ok && bk_greeting_check(buf_bytes(&line), out, fault);
    buf_deinit(&line);
    freeaddrinfo(addresses);
    return ok;
}

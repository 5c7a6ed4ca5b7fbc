/* A byte stream to a broker: TCP, with TLS and WebSocket on it as the endpoint says. */
#pragma once

#include "common/base/bytes.h"
#include "tests/bench/src/endpoint.h"

struct link;

struct link_handler {
    void (*opened)(void *context);
    void (*received)(void *context, struct bytes data);
    /* The link has been closed. by_peer tells a plain hang-up from an error. */
    void (*ended)(void *context, const char *why, bool by_peer);
};

/* Borrows endpoint and handler. NULL, with a libuv error, if no attempt could be made.
 * number picks among the endpoint's source addresses. */
struct link *link_open(uv_loop_t *loop, const struct endpoint *endpoint, uint32_t number,
                       const struct link_handler *handler, void *context, int *error);
/* No handler is called from now on. */
void link_close(struct link *link);

/* Copies what the socket does not take at once. */
void link_send(struct link *link, struct bytes data);
/* How much is waiting for the socket. */
size_t link_backlog(const struct link *link);

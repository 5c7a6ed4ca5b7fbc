/* The clients of a run, brought online and offline together. The calls that return bool turn the
 * loop until they are done, and are false once the run has failed. */
#pragma once

#include "tests/bench/src/client.h"

/* As many as connect at once without overflowing a small listen backlog. */
enum { FLEET_GENTLY = 64 };

struct fleet;

/* The first publishers of the count clients use the publishers' broker. Borrows run and handler. */
struct fleet *fleet_new(struct run *run, uint32_t count, uint32_t publishers,
                        const struct client_handler *handler, void *context);
/* Says goodbye, and removes the persistent sessions unless they are to be kept. */
void fleet_free(struct fleet *fleet);

struct client *fleet_client(struct fleet *fleet, uint32_t index);
/* What a client's handler was given as context. */
void *fleet_context(const struct client *client);

/* With at most at_once attempts under way. A client that is turned away tries again. */
bool fleet_connect(struct fleet *fleet, uint32_t at_once);
/* The same, with the attempts spread out in time. */
bool fleet_connect_evenly(struct fleet *fleet, uint32_t per_second);
/* Adds how long each client took to get in, and how often any had to try again. */
void fleet_report_logins(const struct fleet *fleet);

/* Subscribes to the filter, and to the further ones of --filters. */
void fleet_subscribe(struct fleet *fleet, uint32_t index, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool fleet_await_subscriptions(struct fleet *fleet);

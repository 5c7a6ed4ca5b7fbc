/* One thread's connection to NATS. Every call of libnats may block, so the loop makes none that
 * touch a connection.
 *
 * libnats is not left to reconnect: it would give up after two refused logins, replay what it has
 * buffered, and not notice that the server is now another. Its owner calls bk_channel_connect()
 * again. The callbacks of all subscriptions run on one thread, in the order in which messages
 * arrived. */
#pragma once

#include "brokerd/cluster/base/uplink.h"
#include "brokerd/cluster/nats/libnats.h"

struct bk_channel {
    struct bk_uplink *uplink;
    const char *role;   /* in the connection's name */
    int64_t wait_ms;    /* for an answer of JetStream */
    natsConnection *nc; /* NULL while there is none */
    jsCtx *js;
    uv_mutex_t lock; /* for changing nc, and for reading it on another thread */
};

void bk_channel_init(struct bk_channel *channel, struct bk_uplink *uplink, const char *role,
                     int64_t wait_ms);
/* After the owner's thread has called bk_channel_close(). */
void bk_channel_deinit(struct bk_channel *channel);

bool bk_channel_is_up(const struct bk_channel *channel);
/* Tries each configured server once. FAULT_FORBIDDEN means that trying again will not help. */
bool bk_channel_connect(struct bk_channel *channel, struct fault *fault);
void bk_channel_close(struct bk_channel *channel);
/* From another thread: makes the owner's calls fail. */
void bk_channel_interrupt(struct bk_channel *channel);

/* Counts in uplink->subscriptions until it has been destroyed, and its last callback is over. */
natsStatus bk_channel_subscribe(struct bk_channel *channel, const char *subject,
                                natsMsgHandler handler, void *context, natsSubscription **out);

/* A subject that is no one else's. Returns out. */
const char *bk_channel_inbox(char out[BK_SUBJECT_SIZE]);

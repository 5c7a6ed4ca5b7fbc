/* The keys at jwksUrl, kept up to date. They are fetched on a worker of their own, so a provider
 * that is slow or down holds up no token whose key is known. Event-loop thread only. */
#pragma once

#include <uv.h>

#include "brokerd/auth/jwt/jwk.h"
#include "brokerd/auth/source/source.h"
#include "common/containers/list.h"

struct bk_key_set;

/* The place of one login among those that wait for a fetch. Zeroed, it has not waited yet. */
struct bk_key_waiter {
    struct list_node node;
    struct bk_key_set *set; /* while it waits */
    uint64_t fetch;         /* the number of the first that began after it came */
};

/* A fetch has ended, or the set is being closed. It must not use the set before it returns. */
typedef void bk_key_woken_fn(struct bk_key_waiter *waiter);

/* Begins the first fetch. Takes a reference to config. */
struct bk_key_set *bk_key_set_open(uv_loop_t *loop, const struct auth_config *config,
                                   bk_key_woken_fn *woken);
void bk_key_set_close(struct bk_key_set *set); /* accepts NULL */

/* Finds the key for a token's header; it lasts until the loop runs again. Otherwise returns false,
 * and either fills in verdict, or leaves it alone and has waiter wait: no key is called unknown
 * before the set has been fetched anew. With a NULL header it only asks whether there are keys. */
bool bk_key_set_find(struct bk_key_set *set, struct json_object *header,
                     struct bk_key_waiter *waiter, struct bk_jwk *key, struct bk_verdict *verdict);
/* Accepts a waiter that is not waiting. */
void bk_key_set_cancel(struct bk_key_waiter *waiter);

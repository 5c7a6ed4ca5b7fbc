/* The sources in use, in the order in which they are asked. A single source is a chain of one.
 * Event-loop thread only. */
#pragma once

#include "brokerd/auth/jwt/key_set.h"
#include "brokerd/auth/source/verifier.h"

struct bk_chain_link {
    const struct auth_config *config;
    enum bk_source source;
    struct bk_verifier *verifier;
    /* Built-in users only: for hashes of few rounds, which must not wait behind slow ones. */
    struct bk_verifier *quick_verifier;
    struct bk_key_set *keys; /* only with jwksUrl */
};

/* Starts zeroed but for the first three members. */
struct bk_chain {
    uv_loop_t *loop;
    bk_called_fn *called;
    bk_key_woken_fn *woken;
    const struct auth_config *config;
    struct bk_chain_link links[AUTH_MAX_SOURCES];
    size_t count;
    uint64_t generation; /* counts the changes */
};

/* Takes a reference to config; NULL leaves the chain empty. A source that has not changed keeps its
 * connections, its cache and the logins that wait for it. */
void bk_chain_set(struct bk_chain *chain, const struct auth_config *config);
/* NULL if there is no such source in it. */
const struct bk_chain_link *bk_chain_find(const struct bk_chain *chain, enum bk_source source);
/* The same for a chain that is not in use. */
const struct auth_config *bk_chain_find_config(const struct auth_config *config,
                                               enum bk_source source);

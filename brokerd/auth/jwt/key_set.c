#include "brokerd/auth/jwt/key_set.h"

#include <stdlib.h>

#include "brokerd/auth/source/web.h"
#include "brokerd/auth/source/workers.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/log.h"
#include "proto-ipc/model/base/model.h"

enum {
    REFRESH_MS = 300000, /* so long a withdrawn key may still be taken */
    RETRY_MS = 30000,
    /* Anyone can send an unknown kid. After a burst, fetches are this far apart. */
    SPACING_MS = 5000,
    BURST = 3,
};

struct bk_key_set {
    const struct auth_config *config;
    bk_key_woken_fn *woken;
    struct bk_auth_workers *pool;
    struct bk_inquiry *fetch; /* the one in progress */
    uv_timer_t timer;
    int64_t allowed_ms; /* monotonic: when the next may begin */
    uint64_t begun;
    uint64_t ended;
    struct json_object *keys;  /* of the last reply that was a key set */
    struct bk_verdict failure; /* of the last fetch */
    struct list waiters;
};

/* On the worker. A connection is not kept, as the next fetch is usually minutes away. */
static bool download(const struct bk_question *question, void **kept, struct bk_verdict *verdict)
{
    (void)kept;
    const struct auth_jwt *config = &question->config->jwt;
    struct bk_web *web =
        bk_web_open(&(struct auth_http){ .url = config->jwks_url, .ca = config->ca },
                    question->config->timeout_ms, verdict);
    if (!web)
        return false;
    struct fault fault;
    struct bk_web_reply reply = { 0 };
    if (bk_web_request(web, question, NULL, &reply, verdict) &&
        (reply.status == BK_HTTP_OK || bk_web_unexpected(&reply, verdict))) {
        verdict->keys = bk_jwk_read_set(buf_bytes(&reply.body), config->algorithm, &fault);
        if (!verdict->keys)
            bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY, "%s", fault.message);
    }
    buf_deinit(&reply.body);
    bk_web_close(web);
    return verdict->keys != NULL;
}

static const struct bk_source_type downloader = {
    .source = BK_SOURCE_JWT,
    .workers = 1,
    .queue_per_worker = 1,
    .ask = download,
};

static void begin_fetch(uv_timer_t *timer)
{
    struct bk_key_set *set = timer->data;
    int64_t rested_ms = clock_monotonic_ms() - (int64_t)(BURST - 1) * SPACING_MS;
    set->allowed_ms = (set->allowed_ms > rested_ms ? set->allowed_ms : rested_ms) + SPACING_MS;
    set->begun++;
    set->fetch =
        bk_auth_workers_ask(set->pool, &(struct bk_question){ .config = set->config }, set);
}

static void fetch_soon(struct bk_key_set *set)
{
    int64_t wait_ms = set->allowed_ms - clock_monotonic_ms();
    if (set->fetch)
        return;
    if (wait_ms > 0) {
        uv_timer_start(&set->timer, begin_fetch, (uint64_t)wait_ms, 0);
        return;
    }
    uv_timer_stop(&set->timer);
    begin_fetch(&set->timer);
}

static void wake_all(struct bk_key_set *set)
{
    while (set->waiters.first) {
        struct bk_key_waiter *waiter = CONTAINER_OF(set->waiters.first, struct bk_key_waiter, node);
        bk_key_set_cancel(waiter);
        set->woken(waiter);
    }
}

/* A set without a usable key replaces the old one too: those keys have been withdrawn. */
static void take_outcome(struct bk_key_set *set, const struct bk_verdict *outcome)
{
    if (!outcome->keys) {
        bk_verdict_explain(&set->failure, outcome->refusal, "jwksUrl: %s",
                           outcome->detail ? outcome->detail : reason_meaning(outcome->refusal));
        return;
    }
    json_object_put(set->keys);
    set->keys = json_object_get(outcome->keys);
    bk_verdict_deinit(&set->failure);
    if (!bk_jwk_count(set->keys))
        bk_verdict_explain(&set->failure, REASON_SOURCE_BAD_REPLY,
                           "jwksUrl: the set has no usable public key for %s",
                           set->config->jwt.algorithm ? set->config->jwt.algorithm
                                                      : "an RS or ES algorithm");
}

static void on_fetched(struct bk_inquiry *inquiry)
{
    struct bk_key_set *set = inquiry->owner;
    bool was_failing = set->failure.refusal != REASON_NONE;
    set->fetch = NULL;
    set->ended++;
    take_outcome(set, &inquiry->verdict);
    bool fails = set->failure.refusal != REASON_NONE;
    if (fails && !was_failing)
        log_warn("%s; %zu keys are in use", set->failure.detail, bk_jwk_count(set->keys));
    if (was_failing && !fails)
        log_info("jwksUrl: answers again");
    uv_timer_start(&set->timer, begin_fetch, fails ? RETRY_MS : REFRESH_MS, 0);
    wake_all(set);
}

struct bk_key_set *bk_key_set_open(uv_loop_t *loop, const struct auth_config *config,
                                   bk_key_woken_fn *woken)
{
    struct bk_key_set *set = mem_alloc(sizeof *set);
    *set = (struct bk_key_set){ .config = model_ref(config),
                                .woken = woken,
                                .allowed_ms = INT64_MIN / 2,
                                .pool = bk_auth_workers_open(loop, &downloader, on_fetched) };
    uv_timer_init(loop, &set->timer);
    set->timer.data = set;
    uv_timer_start(&set->timer, begin_fetch, 0, 0);
    return set;
}

static void on_closed(uv_handle_t *timer)
{
    struct bk_key_set *set = timer->data;
    model_unref(set->config);
    json_object_put(set->keys);
    bk_verdict_deinit(&set->failure);
    free(set);
}

void bk_key_set_close(struct bk_key_set *set)
{
    if (!set)
        return;
    if (set->fetch)
        bk_auth_workers_abandon(set->pool, set->fetch);
    bk_auth_workers_close(set->pool);
    wake_all(set);
    uv_close((uv_handle_t *)&set->timer, on_closed);
}

bool bk_key_set_find(struct bk_key_set *set, struct json_object *header,
                     struct bk_key_waiter *waiter, struct bk_jwk *key, struct bk_verdict *verdict)
{
    if (header ? bk_jwk_find(set->keys, header, key) : bk_jwk_count(set->keys) > 0)
        return true;
    if (header && !bk_jwk_supports(jsonx_bytes(jsonx_get(header, "alg"))))
        return bk_verdict_explain(verdict, REASON_TOKEN_WRONG_ALGORITHM,
                                  "expected an RS or ES algorithm");
    if (!waiter->fetch)
        waiter->fetch = set->begun + 1;
    if (set->ended < waiter->fetch) {
        waiter->set = set;
        list_append(&set->waiters, &waiter->node);
        fetch_soon(set);
        return false;
    }
    if (set->failure.refusal != REASON_NONE)
        return bk_verdict_explain(verdict, set->failure.refusal, "%s", set->failure.detail);
    return jsonx_get(header, "kid")
               ? bk_verdict_refuse(verdict, REASON_TOKEN_UNKNOWN_KEY)
               : bk_verdict_explain(verdict, REASON_TOKEN_UNKNOWN_KEY,
                                    "it has no kid, and not exactly one key fits its alg");
}

void bk_key_set_cancel(struct bk_key_waiter *waiter)
{
    if (waiter->set)
        list_remove(&waiter->set->waiters, &waiter->node);
    waiter->set = NULL;
}

#include "brokerd/auth/source/verifier.h"

#include <stdlib.h>

#include "brokerd/auth/source/workers.h"
#include "common/base/clock.h"

/* The first holds some 600,000 built-in logins. Refusals are kept apart, so that guessing cannot
 * push out those who got in; they spare the work for a device that retries an old password. */
enum { ADMITTED_BYTES = 64 << 20, REFUSED_BYTES = 1 << 20 };

struct bk_verifier {
    struct bk_auth_workers *pool;
    bk_called_fn *called;
    int64_t remember_ms;
    struct bk_cache admitted;
    struct bk_cache refused;
    struct table lookups;
    struct list in_progress;
};

struct bk_lookup {
    struct table_node by_key;
    struct list_node in_progress;
    struct bk_verifier *verifier;
    struct bk_fingerprint key;
    struct bk_inquiry *inquiry; /* NULL once it has ended, while the callers are being told */
    struct list callers;
};

static void end_lookup(struct bk_lookup *lookup)
{
    table_remove(&lookup->verifier->lookups, &lookup->by_key);
    list_remove(&lookup->verifier->in_progress, &lookup->in_progress);
    lookup->inquiry = NULL;
}

/* Whoever is called may make another caller leave, or close the verifier. */
static void tell_callers(struct bk_lookup *lookup, const struct bk_answer *answer)
{
    bk_called_fn *called = lookup->verifier->called;
    end_lookup(lookup);
    for (struct list_node *node; (node = list_shift(&lookup->callers));) {
        struct bk_caller *caller = CONTAINER_OF(node, struct bk_caller, node);
        caller->lookup = NULL;
        called(caller, answer);
    }
    free(lookup);
}

static void remember(struct bk_verifier *verifier, const struct bk_fingerprint *key,
                     const struct bk_verdict *verdict)
{
    /* A verdict of expiry rests on our clock, which may be about to be corrected. */
    if (!verifier->remember_ms || verdict->refusal == REASON_SERVER_BUSY ||
        verdict->refusal == REASON_TOKEN_EXPIRED || bk_refusal_is_failure(verdict->refusal))
        return;
    bk_cache_put(verdict->refusal == REASON_NONE ? &verifier->admitted : &verifier->refused, key,
                 verdict,
                 verifier->remember_ms == BK_REMEMBER_FOR_GOOD
                     ? INT64_MAX
                     : clock_monotonic_ms() + verifier->remember_ms);
}

static void on_answered(struct bk_inquiry *inquiry)
{
    struct bk_lookup *lookup = inquiry->owner;
    remember(lookup->verifier, &lookup->key, &inquiry->verdict);
    tell_callers(lookup, &(struct bk_answer){ lookup->key, &inquiry->verdict, inquiry->took_ms });
}

struct bk_verifier *bk_verifier_open(uv_loop_t *loop, const struct bk_source_type *type,
                                     int64_t remember_ms, bk_called_fn *called)
{
    struct bk_verifier *verifier = mem_alloc(sizeof *verifier);
    *verifier = (struct bk_verifier){
        .pool = bk_auth_workers_open(loop, type, on_answered),
        .called = called,
        .remember_ms = remember_ms,
        .admitted.max_bytes = ADMITTED_BYTES,
        .refused.max_bytes = REFUSED_BYTES,
    };
    return verifier;
}

void bk_verifier_close(struct bk_verifier *verifier)
{
    if (!verifier)
        return;
    LIST_EACH (node, &verifier->in_progress) {
        struct bk_lookup *lookup = CONTAINER_OF(node, struct bk_lookup, in_progress);
        bk_auth_workers_abandon(verifier->pool, lookup->inquiry);
        tell_callers(lookup, NULL);
    }
    bk_auth_workers_close(verifier->pool);
    bk_cache_clear(&verifier->admitted);
    bk_cache_clear(&verifier->refused);
    table_deinit(&verifier->lookups);
    free(verifier);
}

const struct bk_verdict *bk_verifier_cached(struct bk_verifier *verifier,
                                            const struct bk_fingerprint *key)
{
    int64_t now_ms = clock_monotonic_ms();
    const struct bk_verdict *verdict = bk_cache_get(&verifier->admitted, key, now_ms);
    if (verdict && verdict->expires_utc_ms && verdict->expires_utc_ms <= clock_utc_ms())
        verdict = NULL;
    return verdict ? verdict : bk_cache_get(&verifier->refused, key, now_ms);
}

static struct bk_lookup *lookup_for(struct bk_verifier *verifier, const struct bk_fingerprint *key,
                                    const struct bk_question *question)
{
    for (struct table_node *n = table_find(&verifier->lookups, key->words[0]); n;
         n = table_find_next(n)) {
        struct bk_lookup *lookup = CONTAINER_OF(n, struct bk_lookup, by_key);
        if (bk_fingerprint_equal(&lookup->key, key))
            return lookup;
    }
    struct bk_lookup *lookup = mem_alloc(sizeof *lookup);
    *lookup = (struct bk_lookup){ .verifier = verifier, .key = *key };
    lookup->inquiry = bk_auth_workers_ask(verifier->pool, question, lookup);
    table_insert(&verifier->lookups, &lookup->by_key, key->words[0]);
    list_append(&verifier->in_progress, &lookup->in_progress);
    return lookup;
}

void bk_verifier_ask(struct bk_verifier *verifier, const struct bk_fingerprint *key,
                     const struct bk_question *question, struct bk_caller *caller)
{
    caller->lookup = lookup_for(verifier, key, question);
    list_append(&caller->lookup->callers, &caller->node);
}

void bk_verifier_cancel(struct bk_caller *caller)
{
    struct bk_lookup *lookup = caller->lookup;
    if (!lookup)
        return;
    caller->lookup = NULL;
    list_remove(&lookup->callers, &caller->node);
    if (lookup->callers.first || !lookup->inquiry)
        return;
    /* A hash cannot be stopped, and its result lets an impatient client in at its next try. */
    if (lookup->verifier->remember_ms == BK_REMEMBER_FOR_GOOD &&
        bk_auth_workers_has_begun(lookup->verifier->pool, lookup->inquiry))
        return;
    bk_auth_workers_abandon(lookup->verifier->pool, lookup->inquiry);
    end_lookup(lookup);
    free(lookup);
}

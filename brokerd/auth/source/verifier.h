/* One authentication source: its workers, its cache of verdicts, and the questions in progress,
 * which equal logins share. Event-loop thread only. */
#pragma once

#include <uv.h>

#include "brokerd/auth/source/cache.h"

struct bk_verifier;

/* The place of one login among those that wait for a verdict. Zeroed, it waits for none. */
struct bk_caller {
    struct list_node node;
    struct bk_lookup *lookup;
};

struct bk_answer {
    struct bk_fingerprint key;
    const struct bk_verdict *verdict;
    int64_t took_ms;
};

/* The caller no longer waits. answer is borrowed, and is NULL if the verifier was closed instead.
 */
typedef void bk_called_fn(struct bk_caller *caller, const struct bk_answer *answer);

enum { BK_REMEMBER_FOR_GOOD = -1 };

/* Decisions are remembered for remember_ms; failures never are. */
struct bk_verifier *bk_verifier_open(uv_loop_t *loop, const struct bk_source_type *type,
                                     int64_t remember_ms, bk_called_fn *called);
/* Calls those that still wait, who must not use the verifier again. Accepts NULL. */
void bk_verifier_close(struct bk_verifier *verifier);

/* NULL unless a verdict is remembered. It lasts until the verifier is next used. */
const struct bk_verdict *bk_verifier_cached(struct bk_verifier *verifier,
                                            const struct bk_fingerprint *key);
/* Copies question, of which key is the fingerprint. The caller is never called before this returns.
 */
void bk_verifier_ask(struct bk_verifier *verifier, const struct bk_fingerprint *key,
                     const struct bk_question *question, struct bk_caller *caller);
/* A question that nobody waits for any more is dropped. Accepts a caller that is not waiting. */
void bk_verifier_cancel(struct bk_caller *caller);

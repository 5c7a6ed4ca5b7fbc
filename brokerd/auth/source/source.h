/* The one interface of all that can be asked about a login. A source runs on a worker, where it
 * may block, and sees nothing but the question and that worker's own connection. */
#pragma once

#include <stdatomic.h>

#include "brokerd/auth/source/claims_digest.h"
#include "brokerd/core/api/login.h"
#include "common/platform/library.h"
#include "proto-ipc/model/auth/auth.h"

struct bk_question {
    const struct auth_config *config;
    struct bk_login login;
    const char *stored_hash; /* a built-in user's, as password_verify_either() takes it */
    const char *public_key;  /* from a key set, the PEM that fits the token; or NULL */
    const char *algorithm;   /* that key's; a constant */
    int64_t start_by_ms;     /* monotonic; when it is no longer worth beginning, or 0 */
    bool is_probe;           /* asks only whether the source works */
    atomic_bool abandoned;   /* nobody waits for the verdict any more */
};

/* Owns what it points to. A zeroed one admits a client without a name or rules. */
struct bk_verdict {
    enum reason refusal;
    bool passes_on; /* the refusal says only that the client is not one of this source's */
    char *detail;   /* for the event, or NULL; never a secret */
    char *name;
    struct rights *rights;
    int64_t expires_utc_ms; /* or 0 */
    uint8_t *binding; /* of a token without a name, BK_CLAIMS_DIGEST_SIZE bytes; otherwise NULL */
    bool bound_to_client_id;
    struct json_object *keys; /* only from the fetch of a key set, whose verdict is never copied */
};

struct bk_source_type {
    enum bk_source source;
    unsigned workers;          /* 0: one for each core but the loop's */
    unsigned queue_per_worker; /* how many questions may wait */
    /* Fills in the zeroed verdict, and returns whether it admits. *connection starts as NULL and is
     * kept for the worker's next question. */
    bool (*ask)(const struct bk_question *question, void **connection, struct bk_verdict *verdict);
    void (*close_connection)(void *connection); /* for one that is not NULL */
};

extern const struct bk_source_type bk_hash_source;
extern const struct bk_source_type bk_quick_hash_source;
extern const struct bk_source_type bk_sql_source;
extern const struct bk_source_type bk_jwt_source;
extern const struct bk_source_type bk_http_source;

/* Takes acl, which may be NULL, as all its rights. */
void bk_verdict_grant(struct bk_verdict *verdict, struct acl *acl);
/* These return false, for `return bk_verdict_refuse(...)`. */
bool bk_verdict_refuse(struct bk_verdict *verdict, enum reason why);
bool bk_verdict_pass_on(struct bk_verdict *verdict, enum reason why);
bool bk_verdict_explain(struct bk_verdict *verdict, enum reason why, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Loads the library that a source needs, or refuses and says why it cannot. */
bool bk_source_load(struct library *library, struct bk_verdict *verdict);
/* Whether the source failed to decide, as opposed to deciding against the client. */
bool bk_refusal_is_failure(enum reason refusal);

struct bk_verdict bk_verdict_copy(const struct bk_verdict *verdict);
/* Leaves it zeroed. */
void bk_verdict_deinit(struct bk_verdict *verdict);

/* Makes *to a copy of from. Returns the block that holds its texts, released with free(). */
void *bk_login_copy(struct bk_login *to, const struct bk_login *from);

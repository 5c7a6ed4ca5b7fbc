/* decide() reads only the present state. When it needs a verdict that is not at hand it asks a
 * verifier, and when the verdict comes it runs again from the top. A verdict counts only for the
 * question whose fingerprint it bears, so a user, ban or source that changed meanwhile is never
 * passed over. */
#include "brokerd/auth/attempt.h"

#include <stdlib.h>

#include "brokerd/auth/auth.h"
#include "brokerd/auth/jwt/token.h"
#include "brokerd/auth/state.h"
#include "common/access/password.h"
#include "common/base/clock.h"
#include "common/mqtt/mqtt.h"

enum {
    QUICK_ITERATIONS = 5000, /* a few milliseconds; Mosquitto's hashes have 101 or 1,000 */
    MAX_HASH_MS = 1500,
    MAX_PLAIN_NAME = 64, /* no signed token is as short */
};

/* Costs what a chosen password costs: PASSWORD_ITERATIONS. */
static const char dummy_hash[] = "pbkdf2-sha256$210000$AAAAAAAAAAAAAAAAAAAAAA==$"
                                 "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";
_Static_assert(PASSWORD_ITERATIONS == 210000, "dummy_hash must have the same count");

struct attempt {
    struct bk_auth *auth;
    struct bk_login login;
    void *texts;
    bool is_probe;
    bk_login_done_fn *done;
    void *waiter;
    int64_t began_ms; /* when the latest check of it began, after any wait in a queue */

    /* What the links of this generation of the chain have said against it. */
    uint64_t generation;
    struct bk_verdict refusals[AUTH_MAX_SOURCES];
    size_t probed; /* links that have passed the probe */
    char *doubt;   /* why one of those may still not work */

    struct bk_caller caller;
    struct bk_key_waiter key_waiter;
    const struct bk_answer *answer; /* only while it is being told one */
    struct heap_node deadline;
    enum reason due; /* the refusal to give at the deadline; with REASON_NONE, it decides anew */
    char *detail;    /* of that refusal */
};

/* What a step leaves behind: an attempt that has ended is freed. */
enum progress { ENDED, WAITING };

static void on_timer(uv_timer_t *timer);

static void arm_timer(struct bk_auth *auth)
{
    if (!auth->deadlines.count) {
        uv_timer_stop(&auth->timer);
        return;
    }
    int64_t wait_ms = heap_first_key(&auth->deadlines) - clock_monotonic_ms();
    uv_timer_start(&auth->timer, on_timer, wait_ms > 1 ? (uint64_t)wait_ms : 1, 0);
}

static enum progress wait_until(struct attempt *attempt, int64_t when_ms, enum reason due)
{
    attempt->due = due;
    heap_set(&attempt->auth->deadlines, &attempt->deadline, when_ms);
    arm_timer(attempt->auth);
    return WAITING;
}

static void stop_waiting(struct attempt *attempt)
{
    bk_verifier_cancel(&attempt->caller);
    bk_key_set_cancel(&attempt->key_waiter);
    heap_remove(&attempt->auth->deadlines, &attempt->deadline);
}

static void forget_refusals(struct attempt *attempt)
{
    for (size_t i = 0; i < ARRAY_LEN(attempt->refusals); i++)
        bk_verdict_deinit(&attempt->refusals[i]);
}

static void attempt_free(struct attempt *attempt)
{
    forget_refusals(attempt);
    free(attempt->detail);
    free(attempt->doubt);
    free(attempt->texts);
    free(attempt);
}

static enum progress end(struct attempt *attempt, const struct bk_login_result *result)
{
    stop_waiting(attempt);
    attempt->done(attempt->waiter, result);
    attempt_free(attempt);
    return ENDED;
}

/* The name that a refusal may show. Devices go on sending a token as their name after the source
 * has been switched, so whatever looks like one is withheld too. */
static struct bytes claimed_name(const struct attempt *attempt)
{
    const struct bk_chain *chain = &attempt->auth->chain;
    const struct bk_chain_link *jwt = bk_chain_find(chain, BK_SOURCE_JWT);
    struct bytes name = attempt->login.username;
    if (attempt->login.certificate_name.len)
        return attempt->login.certificate_name;
    bool may_be_token = jwt && jwt->config->jwt.from == AUTH_TOKEN_IN_USERNAME;
    if ((may_be_token && (chain->count == 1 || name.len > MAX_PLAIN_NAME)) ||
        (bytes_starts_with(name, BYTES("eyJ")) && bytes_has(name, '.')))
        return bytes_of(NULL, 0);
    return name;
}

static uint8_t code_for(enum reason refusal)
{
    switch (refusal) {
    case REASON_BANNED:
        return MQTT_BANNED;
    case REASON_SERVER_BUSY:
        return MQTT_SERVER_BUSY;
    case REASON_ANONYMOUS_NOT_ALLOWED:
        return MQTT_NOT_AUTHORIZED;
    default:
        return bk_refusal_is_failure(refusal) ? MQTT_SERVER_UNAVAILABLE : MQTT_BAD_CREDENTIALS;
    }
}

static enum progress refuse_as(struct attempt *attempt, struct bytes name, enum reason why,
                               const char *detail)
{
    return end(attempt, &(struct bk_login_result){ .refusal = why,
                                                   .code = code_for(why),
                                                   .detail = detail,
                                                   .identity.name = name });
}

/* Sets the detail of the refusal to come. In a chain it says which source is meant. */
static void explain(struct attempt *attempt, const struct bk_chain_link *link, const char *detail)
{
    free(attempt->detail);
    if (link && attempt->auth->chain.count > 1)
        attempt->detail = mem_printf("%s%s%s", auth_backend_name(link->config->backend),
                                     detail ? ": " : "", detail ? detail : "");
    else
        attempt->detail = detail ? mem_strdup(detail) : NULL;
}

static enum progress refuse_now(struct attempt *attempt, enum reason why)
{
    return refuse_as(attempt, claimed_name(attempt), why, attempt->detail);
}

/* Refusals that would tell which names exist all come after the same time: a little more than a
 * hash takes, whether or not there was one to compute. */
static enum progress refuse_late(struct attempt *attempt, enum reason why)
{
    return wait_until(attempt, attempt->began_ms + attempt->auth->hash_ms * 4 / 3, why);
}

static enum progress refuse(struct attempt *attempt, enum reason why)
{
    if (why == REASON_UNKNOWN_USER || why == REASON_WRONG_PASSWORD || why == REASON_USER_DISABLED)
        return refuse_late(attempt, why);
    return refuse_now(attempt, why);
}

static const struct ban *ban_on(const struct attempt *attempt, struct bytes name)
{
    const struct bans *bans = attempt->auth->bans;
    return bans ? bans_match(bans, attempt->login.client_id, name, &attempt->login.peer,
                             clock_utc_ms())
                : NULL;
}

static enum progress admit(struct attempt *attempt, struct bk_identity identity)
{
    return end(attempt, &(struct bk_login_result){ .identity = identity });
}

static bool takes_unknown_as_anonymous(const struct attempt *attempt)
{
    const struct broker_settings *settings = &attempt->auth->settings;
    return settings->unknown_users == UNKNOWN_USERS_ANONYMOUS &&
           broker_settings_admit_anonymous(settings, &attempt->login.peer);
}

/* The verdict if it is at hand. Otherwise NULL, and the attempt waits at the verifier. */
static const struct bk_verdict *find_verdict(struct attempt *attempt, struct bk_verifier *verifier,
                                             const struct bytes *facts, size_t count,
                                             struct bk_question *question)
{
    struct bk_auth *auth = attempt->auth;
    if (!auth->fingerprinter)
        auth->fingerprinter = bk_fingerprinter_new();
    struct bk_fingerprint key = bk_fingerprint_of(auth->fingerprinter, facts, count);
    if (attempt->answer && bk_fingerprint_equal(&attempt->answer->key, &key))
        return attempt->answer->verdict;

    const struct bk_verdict *remembered = bk_verifier_cached(verifier, &key);
    if (remembered)
        return remembered;
    question->login = attempt->login;
    question->is_probe = attempt->is_probe;
    bk_verifier_ask(verifier, &key, question, &attempt->caller);
    return NULL;
}

static void note_hash_time(struct bk_auth *auth, int64_t took_ms)
{
    auth->hash_ms += ((took_ms < MAX_HASH_MS ? took_ms : MAX_HASH_MS) - auth->hash_ms) / 4;
}

/* Only if verdict has just been computed, and is not from the cache. */
static void note_own_hash_time(const struct attempt *attempt, const struct bk_verdict *verdict)
{
    if (attempt->answer && attempt->answer->verdict == verdict && attempt->answer->took_ms)
        note_hash_time(attempt->auth, attempt->answer->took_ms);
}

static bool has_slow_hash(const struct user *user)
{
    return password_most_iterations(user_password_hashes(user, clock_utc_ms())) > QUICK_ITERATIONS;
}

/* False while the attempt waits for a worker. */
static bool check_password(struct attempt *attempt, const struct user *user, enum reason *refusal)
{
    const struct bk_chain_link *link = bk_chain_find(&attempt->auth->chain, BK_SOURCE_BUILTIN);
    struct bytes password = attempt->login.password;
    const char *hashes = user_password_hashes(user, clock_utc_ms());
    uint32_t iterations = password_most_iterations(hashes);
    /* A single round costs less than handing it to another thread would. */
    if (iterations <= 1) {
        bool right = password_verify_either(hashes, password);
        *refusal = right ? REASON_NONE : REASON_WRONG_PASSWORD;
        return true;
    }

    const struct bytes facts[] = { bytes_str(hashes), password };
    struct bk_verifier *verifier = has_slow_hash(user) ? link->verifier : link->quick_verifier;
    const struct bk_verdict *verdict = find_verdict(attempt, verifier, facts, ARRAY_LEN(facts),
                                                    &(struct bk_question){ .stored_hash = hashes });
    if (!verdict)
        return false;
    if (iterations == PASSWORD_ITERATIONS)
        note_own_hash_time(attempt, verdict);
    *refusal = verdict->refusal;
    return true;
}

/* For a password that is refused without a slow hash. It is checked against a dummy one first, so
 * that it waits in the same queue, finds it full, is shared and is remembered just as a wrong
 * password of a user who has one. The name keeps the questions apart, as each user's salt does. */
static enum progress refuse_after_dummy_hash(struct attempt *attempt, enum reason why)
{
    const struct bytes facts[] = { bytes_str(dummy_hash), attempt->login.password,
                                   attempt->login.username };
    const struct bk_verdict *verdict =
        find_verdict(attempt, bk_chain_find(&attempt->auth->chain, BK_SOURCE_BUILTIN)->verifier,
                     facts, ARRAY_LEN(facts), &(struct bk_question){ .stored_hash = dummy_hash });
    if (!verdict)
        return WAITING;
    note_own_hash_time(attempt, verdict);
    if (verdict->refusal != REASON_SERVER_BUSY)
        return refuse_late(attempt, why);
    return refuse_as(attempt, claimed_name(attempt), REASON_SERVER_BUSY, NULL);
}

static enum progress decide_builtin(struct attempt *attempt, const struct user *user)
{
    bool certified = attempt->login.certificate_name.len > 0;
    if (!user->enabled)
        return certified ? refuse(attempt, REASON_USER_DISABLED)
                         : refuse_after_dummy_hash(attempt, REASON_USER_DISABLED);

    enum reason refusal = REASON_NONE;
    if (!certified && !check_password(attempt, user, &refusal))
        return WAITING;
    if (refusal == REASON_WRONG_PASSWORD && !has_slow_hash(user))
        return refuse_after_dummy_hash(attempt, refusal);
    if (refusal != REASON_NONE)
        return refuse(attempt, refusal);
    return admit(attempt,
                 (struct bk_identity){ BK_SOURCE_BUILTIN, user->id, user->name, user->rights });
}

/* What is no token is told here, so that it need not queue behind tokens. False if the attempt is
 * refused, or waits for the key set. */
static bool find_token_key(struct attempt *attempt, const struct bk_chain_link *link,
                           struct bk_question *question, struct bk_verdict *refusal)
{
    struct json_object *header = bk_token_header(bk_token_of(link->config, &attempt->login));
    if (!header && !attempt->is_probe)
        return bk_verdict_pass_on(refusal, REASON_TOKEN_MALFORMED);
    struct bk_jwk key = { 0 };
    bool found =
        !link->keys || bk_key_set_find(link->keys, header, &attempt->key_waiter, &key, refusal);
    question->public_key = key.pem;
    question->algorithm = key.algorithm;
    json_object_put(header);
    return found;
}

/* The verdict of an outside source, or NULL while the attempt waits for it. */
static const struct bk_verdict *consult(struct attempt *attempt, const struct bk_chain_link *link)
{
    struct bk_auth *auth = attempt->auth;
    const struct bk_login *login = &attempt->login;
    struct bk_verdict *kept = &attempt->refusals[link - auth->chain.links];
    int64_t now_ms = clock_monotonic_ms();
    struct bk_question question = { .config = link->config,
                                    .start_by_ms = now_ms + link->config->timeout_ms / 2 };
    if (kept->refusal != REASON_NONE)
        return kept;
    if (link->source == BK_SOURCE_JWT && !find_token_key(attempt, link, &question, kept))
        return kept->refusal != REASON_NONE ? kept : NULL;

    /* Only what the source reads goes into the key: many clients make up a new id every time. */
    bool reads_client_id = link->source != BK_SOURCE_SQL || link->config->sql.reads_client_id;
    const struct bytes facts[] = {
        bytes_str(bk_source_name(link->source)),
        login->username,
        login->password,
        login->certificate_name,
        reads_client_id ? login->client_id : bytes_of(NULL, 0),
        bytes_of(login->peer.ip, link->source == BK_SOURCE_HTTP ? sizeof login->peer.ip : 0),
        bytes_str(question.public_key),
    };
    const struct bk_verdict *verdict =
        find_verdict(attempt, link->verifier, facts, ARRAY_LEN(facts), &question);
    if (!verdict) {
        explain(attempt, link, NULL);
        wait_until(attempt, now_ms + link->config->timeout_ms, REASON_SOURCE_TIMEOUT);
        return NULL;
    }
    /* A database may hold hashes that are slower than ours. */
    if (link->source == BK_SOURCE_SQL && attempt->answer &&
        attempt->answer->took_ms > auth->hash_ms && !bk_refusal_is_failure(verdict->refusal))
        note_own_hash_time(attempt, verdict);
    if (verdict->refusal == REASON_NONE)
        return verdict;
    *kept = bk_verdict_copy(verdict);
    return kept;
}

/* Whether anyone can bring this refusal about. The others need a token that the issuer signed. */
static bool is_open_to_guessing(enum reason refusal)
{
    switch (refusal) {
    case REASON_TOKEN_EXPIRED:
    case REASON_TOKEN_NOT_YET_VALID:
    case REASON_TOKEN_WRONG_ISSUER:
    case REASON_TOKEN_WRONG_AUDIENCE:
    case REASON_TOKEN_WRONG_CLAIM:
        return false;
    default:
        return code_for(refusal) == MQTT_BAD_CREDENTIALS;
    }
}

/* For a name that is no built-in user's, which a quicker refusal would give away. */
static enum progress refuse_stranger(struct attempt *attempt, enum reason why)
{
    return bk_chain_find(&attempt->auth->chain, BK_SOURCE_BUILTIN) && is_open_to_guessing(why)
               ? refuse_after_dummy_hash(attempt, why)
               : refuse(attempt, why);
}

static enum progress follow_verdict(struct attempt *attempt, const struct bk_chain_link *link,
                                    const struct bk_verdict *verdict)
{
    if (verdict->refusal != REASON_NONE) {
        explain(attempt, link, verdict->detail);
        return refuse_stranger(attempt, verdict->refusal);
    }
    /* A token's name is known only now. */
    struct bytes name = bytes_str(verdict->name);
    const struct ban *ban = ban_on(attempt, name);
    if (ban)
        return refuse_as(attempt, name, REASON_BANNED, ban->value);
    enum reason refusal = bk_auth_name_refusal(attempt->auth, link->source, name);
    if (refusal != REASON_NONE)
        return refuse_as(attempt, name, refusal, NULL);
    return end(
        attempt,
        &(struct bk_login_result){
            .identity = { .source = link->source, .name = name, .rights = verdict->rights },
            .expires_utc_ms = verdict->expires_utc_ms,
            .binding = bytes_of(verdict->binding, verdict->binding ? BK_CLAIMS_DIGEST_SIZE : 0),
            .bound_to_client_id = verdict->bound_to_client_id });
}

static enum progress decide_password(struct attempt *attempt)
{
    const struct bk_chain *chain = &attempt->auth->chain;
    const struct user *user = bk_auth_user(attempt->auth, attempt->login.username);
    const struct bk_verdict *verdict = NULL;
    for (const struct bk_chain_link *link = chain->links; link < chain->links + chain->count;
         link++) {
        if (link->source == BK_SOURCE_BUILTIN && user)
            return decide_builtin(attempt, user);
        /* A database or a service could only admit it under the user's name, so neither gets to
         * see its password. A token has a name of its own. */
        if (link->source == BK_SOURCE_BUILTIN || (user && link->source != BK_SOURCE_JWT))
            continue;
        verdict = consult(attempt, link);
        if (!verdict)
            return WAITING;
        if (!verdict->passes_on)
            return follow_verdict(attempt, link, verdict);
    }
    if (takes_unknown_as_anonymous(attempt))
        return admit(attempt, (struct bk_identity){ .source = BK_SOURCE_ANONYMOUS });
    if (chain->count == 1 && verdict)
        return follow_verdict(attempt, chain->links, verdict);
    return refuse_stranger(attempt, REASON_UNKNOWN_USER);
}

/* A certificate has proved its name, and only the built-in users and a database have rules for a
 * name alone. */
static enum progress decide_certificate(struct attempt *attempt)
{
    const struct bk_auth *auth = attempt->auth;
    struct bytes name = attempt->login.certificate_name;
    const struct user *user = bk_auth_user(auth, name);
    if (user)
        return decide_builtin(attempt, user);

    const struct bk_chain_link *sql = bk_chain_find(&auth->chain, BK_SOURCE_SQL);
    if (!sql || bk_chain_find(&auth->chain, BK_SOURCE_BUILTIN)) {
        enum reason refusal = bk_auth_name_refusal(auth, BK_SOURCE_CERTIFICATE, name);
        if (refusal != REASON_NONE)
            return refuse(attempt, refusal);
    }
    if (!sql)
        return admit(attempt,
                     (struct bk_identity){ .source = BK_SOURCE_CERTIFICATE, .name = name });
    const struct bk_verdict *verdict = consult(attempt, sql);
    return verdict ? follow_verdict(attempt, sql, verdict) : WAITING;
}

static enum progress probe(struct attempt *attempt)
{
    const struct bk_chain *chain = &attempt->auth->chain;
    for (; attempt->probed < chain->count; attempt->probed++) {
        const struct bk_chain_link *link = &chain->links[attempt->probed];
        if (link->source == BK_SOURCE_BUILTIN)
            continue;
        const struct bk_verdict *verdict = consult(attempt, link);
        if (!verdict)
            return WAITING;
        if (verdict->refusal != REASON_NONE) {
            explain(attempt, link, verdict->detail);
            return refuse_now(attempt, verdict->refusal);
        }
        if (verdict->detail && !attempt->doubt)
            attempt->doubt = mem_strdup(verdict->detail);
    }
    return end(attempt, &(struct bk_login_result){ .detail = attempt->doubt });
}

static enum progress decide(struct attempt *attempt)
{
    const struct bk_auth *auth = attempt->auth;
    const struct bk_login *login = &attempt->login;
    stop_waiting(attempt);
    explain(attempt, NULL, NULL);
    if (attempt->generation != auth->chain.generation) {
        attempt->generation = auth->chain.generation;
        attempt->key_waiter.fetch = 0;
        forget_refusals(attempt);
    }
    if (attempt->is_probe)
        return probe(attempt);

    const struct ban *ban =
        ban_on(attempt, login->certificate_name.len ? login->certificate_name : login->username);
    if (ban)
        return refuse_as(attempt, claimed_name(attempt), REASON_BANNED, ban->value);
    if (login->certificate_name.len)
        return decide_certificate(attempt);
    if (login->username.len || login->password.len)
        return decide_password(attempt);
    if (broker_settings_admit_anonymous(&auth->settings, &login->peer))
        return admit(attempt, (struct bk_identity){ .source = BK_SOURCE_ANONYMOUS });
    return refuse_as(attempt, login->username, REASON_ANONYMOUS_NOT_ALLOWED,
                     auth->settings.allow_anonymous ? "its address is not in anonymousFrom" : NULL);
}

static void on_timer(uv_timer_t *timer)
{
    struct bk_auth *auth = timer->data;
    int64_t now_ms = clock_monotonic_ms();
    for (struct heap_node *node; (node = heap_take(&auth->deadlines, now_ms));) {
        struct attempt *attempt = CONTAINER_OF(node, struct attempt, deadline);
        if (attempt->due == REASON_NONE)
            decide(attempt);
        else
            refuse_now(attempt, attempt->due);
    }
    arm_timer(auth);
}

void bk_attempt_called(struct bk_caller *caller, const struct bk_answer *answer)
{
    struct attempt *attempt = CONTAINER_OF(caller, struct attempt, caller);
    /* The source is being switched: start over once that is complete. */
    if (!answer) {
        wait_until(attempt, clock_monotonic_ms(), REASON_NONE);
        return;
    }
    attempt->began_ms = clock_monotonic_ms() - answer->took_ms;
    attempt->answer = answer;
    if (decide(attempt) == WAITING)
        attempt->answer = NULL;
}

void bk_attempt_woken(struct bk_key_waiter *waiter)
{
    wait_until(CONTAINER_OF(waiter, struct attempt, key_waiter), clock_monotonic_ms(), REASON_NONE);
}

void *bk_attempt_begin(void *context, const struct bk_login *login, bk_login_done_fn *done,
                       void *waiter)
{
    struct attempt *attempt = mem_alloc(sizeof *attempt);
    *attempt = (struct attempt){ .auth = context,
                                 .is_probe = !login,
                                 .done = done,
                                 .waiter = waiter,
                                 .began_ms = clock_monotonic_ms() };
    if (login)
        attempt->texts = bk_login_copy(&attempt->login, login);
    return decide(attempt) == WAITING ? attempt : NULL;
}

void bk_attempt_cancel(void *context, void *ticket)
{
    (void)context;
    stop_waiting(ticket);
    attempt_free(ticket);
}

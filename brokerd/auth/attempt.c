/* decide() reads only the present state. When it needs a verdict that is not at hand it asks a
 * verifier, and when the verdict comes it runs again from the top. A verdict counts only for the
 * question whose fingerprint it bears, so a user, ban or source that changed meanwhile is never
 * passed over. */
#include "brokerd/auth/attempt.h"

#include <stdlib.h>

#include "brokerd/auth/auth.h"
#include "brokerd/auth/state.h"
#include "common/access/password.h"
#include "common/base/clock.h"
#include "common/mqtt/mqtt.h"

enum {
    QUICK_ITERATIONS = 5000, /* a few milliseconds; Mosquitto's hashes have 101 or 1,000 */
    MAX_HASH_MS = 1500,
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

    struct bk_caller caller;
    const struct bk_answer *answer; /* only while it is being told one */
    struct heap_node deadline;
    enum reason due; /* the refusal to give at the deadline; with REASON_NONE, it decides anew */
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
    heap_remove(&attempt->auth->deadlines, &attempt->deadline);
}

static void attempt_free(struct attempt *attempt)
{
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
    const struct auth_config *config = attempt->auth->config;
    struct bytes name = attempt->login.username;
    if (attempt->login.certificate_name.len)
        return attempt->login.certificate_name;
    if ((config->backend == AUTH_JWT && config->jwt.from == AUTH_TOKEN_IN_USERNAME) ||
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

/* Refusals that would tell which names exist all come after the same time: a little more than a
 * hash takes, whether or not there was one to compute. */
static enum progress refuse(struct attempt *attempt, enum reason why, const char *detail)
{
    if (why == REASON_UNKNOWN_USER || why == REASON_WRONG_PASSWORD || why == REASON_USER_DISABLED)
        return wait_until(attempt, attempt->began_ms + attempt->auth->hash_ms * 4 / 3, why);
    return refuse_as(attempt, claimed_name(attempt), why, detail);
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
                                             const char *stored_hash)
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
    struct bk_question question = {
        .config = auth->config,
        .login = attempt->login,
        .stored_hash = stored_hash,
        .start_by_ms = stored_hash ? 0 : clock_monotonic_ms() + auth->config->timeout_ms / 2,
        .is_probe = attempt->is_probe,
    };
    bk_verifier_ask(verifier, &key, &question, &attempt->caller);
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
    return password_iterations(user->password_hash) > QUICK_ITERATIONS;
}

/* False while the attempt waits for a worker. */
static bool check_password(struct attempt *attempt, const struct user *user, enum reason *refusal)
{
    struct bk_auth *auth = attempt->auth;
    struct bytes password = attempt->login.password;
    uint32_t iterations = password_iterations(user->password_hash);
    /* A single round costs less than handing it to another thread would. */
    if (iterations <= 1) {
        bool right = password_verify(user->password_hash, password);
        *refusal = right ? REASON_NONE : REASON_WRONG_PASSWORD;
        return true;
    }

    const struct bytes facts[] = { bytes_str(user->password_hash), password };
    struct bk_verifier *verifier = has_slow_hash(user) ? auth->verifier : auth->quick_verifier;
    const struct bk_verdict *verdict =
        find_verdict(attempt, verifier, facts, ARRAY_LEN(facts), user->password_hash);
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
        find_verdict(attempt, attempt->auth->verifier, facts, ARRAY_LEN(facts), dummy_hash);
    if (!verdict)
        return WAITING;
    note_own_hash_time(attempt, verdict);
    return refuse(attempt, verdict->refusal == REASON_SERVER_BUSY ? REASON_SERVER_BUSY : why, NULL);
}

/* For a name that the source cannot be asked about, or does not know. */
static enum progress decide_certificate(struct attempt *attempt)
{
    struct bytes name = attempt->login.certificate_name;
    enum reason refusal = bk_auth_certificate_refusal(attempt->auth, name);
    if (refusal != REASON_NONE)
        return refuse(attempt, refusal, NULL);
    return admit(attempt, (struct bk_identity){ .source = BK_SOURCE_CERTIFICATE, .name = name });
}

static enum progress decide_builtin(struct attempt *attempt)
{
    const struct bk_login *login = &attempt->login;
    const struct user_set *users = attempt->auth->users;
    bool certified = login->certificate_name.len > 0;
    const struct user *user =
        users ? user_set_find(users, certified ? login->certificate_name : login->username) : NULL;
    if (!user && !certified && takes_unknown_as_anonymous(attempt))
        return admit(attempt, (struct bk_identity){ .source = BK_SOURCE_ANONYMOUS });
    if (!user)
        return certified ? decide_certificate(attempt)
                         : refuse_after_dummy_hash(attempt, REASON_UNKNOWN_USER);
    if (!user->enabled)
        return certified ? refuse(attempt, REASON_USER_DISABLED, NULL)
                         : refuse_after_dummy_hash(attempt, REASON_USER_DISABLED);

    enum reason refusal = REASON_NONE;
    if (!certified && !check_password(attempt, user, &refusal))
        return WAITING;
    if (refusal == REASON_WRONG_PASSWORD && !has_slow_hash(user))
        return refuse_after_dummy_hash(attempt, refusal);
    if (refusal != REASON_NONE)
        return refuse(attempt, refusal, NULL);
    return admit(attempt,
                 (struct bk_identity){ BK_SOURCE_BUILTIN, user->id, user->name, user->rights });
}

static enum progress decide_outside(struct attempt *attempt)
{
    struct bk_auth *auth = attempt->auth;
    const struct bk_login *login = &attempt->login;
    enum bk_source source = auth->type->source;
    if (login->certificate_name.len && source != BK_SOURCE_SQL)
        return decide_certificate(attempt);

    /* Only what the source reads goes into the key: many clients make up a new id every time. */
    bool reads_client_id = source != BK_SOURCE_SQL || auth->config->sql.reads_client_id;
    const struct bytes facts[] = {
        login->username,
        login->password,
        login->certificate_name,
        reads_client_id ? login->client_id : bytes_of(NULL, 0),
        bytes_of(login->peer.ip, source == BK_SOURCE_HTTP ? sizeof login->peer.ip : 0),
    };
    const struct bk_verdict *verdict =
        find_verdict(attempt, auth->verifier, facts, ARRAY_LEN(facts), NULL);
    if (!verdict)
        return wait_until(attempt, clock_monotonic_ms() + auth->config->timeout_ms,
                          REASON_SOURCE_TIMEOUT);
    /* A database may hold hashes that are slower than ours. */
    if (source == BK_SOURCE_SQL && attempt->answer && attempt->answer->took_ms > auth->hash_ms &&
        !bk_refusal_is_failure(verdict->refusal))
        note_hash_time(auth, attempt->answer->took_ms);
    if (verdict->refusal == REASON_UNKNOWN_USER && takes_unknown_as_anonymous(attempt))
        return admit(attempt, (struct bk_identity){ .source = BK_SOURCE_ANONYMOUS });
    if (verdict->refusal != REASON_NONE)
        return refuse(attempt, verdict->refusal, verdict->detail);

    /* A token's name is known only now. */
    struct bytes name = bytes_str(verdict->name);
    const struct ban *ban = ban_on(attempt, name);
    if (ban)
        return refuse_as(attempt, name, REASON_BANNED, ban->value);
    struct rights *rights = rights_of_acl(verdict->acl);
    end(attempt,
        &(struct bk_login_result){
            .detail = attempt->is_probe ? verdict->detail : NULL,
            .identity = { .source = source, .name = name, .rights = rights },
            .expires_utc_ms = verdict->expires_utc_ms,
            .binding = bytes_of(verdict->binding, verdict->binding ? BK_CLAIMS_DIGEST_SIZE : 0),
            .bound_to_client_id = verdict->bound_to_client_id });
    rights_unref(rights);
    return ENDED;
}

static enum progress decide(struct attempt *attempt)
{
    const struct bk_auth *auth = attempt->auth;
    const struct bk_login *login = &attempt->login;
    bool builtin = auth->config->backend == AUTH_BUILTIN;
    if (attempt->is_probe)
        return builtin ? admit(attempt, (struct bk_identity){ 0 }) : decide_outside(attempt);

    const struct ban *ban =
        ban_on(attempt, login->certificate_name.len ? login->certificate_name : login->username);
    if (ban)
        return refuse(attempt, REASON_BANNED, ban->value);
    if (login->username.len || login->password.len || login->certificate_name.len)
        return builtin ? decide_builtin(attempt) : decide_outside(attempt);
    if (!broker_settings_admit_anonymous(&auth->settings, &login->peer))
        return refuse(attempt, REASON_ANONYMOUS_NOT_ALLOWED,
                      auth->settings.allow_anonymous ? "its address is not in anonymousFrom"
                                                     : NULL);
    return admit(attempt, (struct bk_identity){ .source = BK_SOURCE_ANONYMOUS });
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
            refuse_as(attempt, claimed_name(attempt), attempt->due, NULL);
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

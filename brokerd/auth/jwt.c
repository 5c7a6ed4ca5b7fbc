/* Logins by JSON Web Token. libjwt checks the signature and nothing else: it believes the token
 * about the algorithm, and ignores times, issuer and audience. Those are checked here. */
#include <jwt.h>
#include <stdlib.h>

#include "brokerd/auth/grants.h"
#include "brokerd/auth/source.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/platform/library.h"
#include "common/text/jsonx.h"

#define FUNCTIONS(X)        \
    X(jwt_decode)           \
    X(jwt_free)             \
    X(jwt_get_alg)          \
    X(jwt_get_grants_json)  \
    X(jwt_get_headers_json) \
    X(jwt_str_alg)
LIBRARY(libjwt, FUNCTIONS);

/* Takes text, which libjwt allocated. Its own readers miss arrays, fractions, nulls and numbers
 * written as strings. NULL for anything but an object. */
static struct json_object *parse_part(char *text)
{
    struct fault fault;
    struct json_object *part = jsonx_parse(bytes_str(text), &fault);
    free(text);
    if (json_object_is_type(part, json_type_object))
        return part;
    json_object_put(part);
    return NULL;
}

/* Reads the header without trusting it, to tell a foreign algorithm from a wrong signature. */
static bool check_header(const struct auth_jwt *config, const char *token,
                         struct bk_verdict *verdict)
{
    jwt_t *unverified = NULL;
    if (libjwt.jwt_decode(&unverified, token, NULL, 0) != 0)
        return bk_verdict_refuse(verdict, REASON_TOKEN_MALFORMED);
    struct json_object *header = parse_part(libjwt.jwt_get_headers_json(unverified, NULL));
    libjwt.jwt_free(unverified);
    bool passes = false;
    if (!header)
        bk_verdict_refuse(verdict, REASON_TOKEN_MALFORMED);
    else if (!bytes_equal(jsonx_bytes(jsonx_get(header, "alg")), bytes_str(config->algorithm)))
        bk_verdict_explain(verdict, REASON_TOKEN_WRONG_ALGORITHM, "expected %s", config->algorithm);
    else if (json_object_object_get_ex(header, "crit", NULL)) /* RFC 7515, 4.1.11 */
        bk_verdict_explain(verdict, REASON_TOKEN_MALFORMED, "crit: no extension is supported");
    else
        passes = true;
    json_object_put(header);
    return passes;
}

/* The claims, if the token is signed with the configured key and algorithm. */
static struct json_object *verified_claims(const struct auth_jwt *config, const char *token,
                                           struct bk_verdict *verdict)
{
    if (!check_header(config, token, verdict))
        return NULL;
    jwt_t *jwt = NULL;
    if (libjwt.jwt_decode(&jwt, token, config->key.ptr, (int)config->key.len) != 0 ||
        libjwt.jwt_get_alg(jwt) != libjwt.jwt_str_alg(config->algorithm)) {
        libjwt.jwt_free(jwt);
        bk_verdict_refuse(verdict, REASON_TOKEN_BAD_SIGNATURE);
        return NULL;
    }

    struct json_object *claims = parse_part(libjwt.jwt_get_grants_json(jwt, NULL));
    libjwt.jwt_free(jwt);
    if (!claims)
        bk_verdict_refuse(verdict, REASON_TOKEN_MALFORMED);
    return claims;
}

/* An issuer writes null where it failed to work a value out, as JavaScript does for NaN. Taken as
 * absent, that would lift a limit or a deny rule, or change whose token it is. */
static bool check_not_null(struct json_object *claims, const char *key, struct bk_verdict *verdict)
{
    struct json_object *value = NULL;
    return !json_object_object_get_ex(claims, key, &value) || value ||
           bk_verdict_explain(verdict, REASON_TOKEN_MALFORMED, "%s: must not be null", key);
}

static bool check_times(struct json_object *claims, struct bk_verdict *verdict)
{
    struct fault fault;
    char text[CLOCK_TEXT_MAX];
    int64_t not_before_ms = 0;
    int64_t now_ms = clock_utc_ms();
    if (!check_not_null(claims, "exp", verdict) || !check_not_null(claims, "nbf", verdict))
        return false;
    if (!bk_grants_read_time(claims, "exp", &verdict->expires_utc_ms, &fault) ||
        !bk_grants_read_time(claims, "nbf", &not_before_ms, &fault))
        return bk_verdict_explain(verdict, REASON_TOKEN_MALFORMED, "%s", fault.message);
    if (verdict->expires_utc_ms && now_ms >= verdict->expires_utc_ms)
        return bk_verdict_explain(verdict, REASON_TOKEN_EXPIRED, "since %s",
                                  clock_format(verdict->expires_utc_ms, text));
    return now_ms >= not_before_ms ||
           bk_verdict_explain(verdict, REASON_TOKEN_NOT_YET_VALID, "until %s",
                              clock_format(not_before_ms, text));
}

/* A string, a number or a boolean as text; otherwise a NULL pointer. */
static struct bytes scalar_text(struct json_object *value)
{
    if (json_object_is_type(value, json_type_array) || json_object_is_type(value, json_type_object))
        return bytes_of(NULL, 0);
    return json_object_is_type(value, json_type_string) ? jsonx_bytes(value)
                                                        : bytes_str(json_object_get_string(value));
}

static bool claim_is(struct json_object *claims, const char *name, struct bytes expected)
{
    struct json_object *value = jsonx_get(claims, name);
    bool is_list = strcmp(name, "aud") == 0 && json_object_is_type(value, json_type_array);
    for (size_t i = 0; i < (is_list ? json_object_array_length(value) : 1); i++) {
        struct bytes text = scalar_text(is_list ? json_object_array_get_idx(value, i) : value);
        if (text.ptr && bytes_equal(text, expected))
            return true;
    }
    return false;
}

static void expand(struct buf *out, const char *template, const struct bk_login *login)
{
    const struct {
        struct bytes name;
        struct bytes value;
        bool stands_alone;
    } placeholders[] = {
        { BYTES("${username}"), login->username, false },
        { BYTES("${clientid}"), login->client_id, false },
        { BYTES("$u"), login->username, true },
        { BYTES("$c"), login->client_id, true },
        { BYTES("%u"), login->username, true },
        { BYTES("%c"), login->client_id, true },
    };
    struct bytes whole = bytes_str(template);
    for (struct bytes rest = whole; rest.len;) {
        struct bytes taken = bytes_of(rest.ptr, 1);
        struct bytes value = taken;
        for (size_t i = 0; i < ARRAY_LEN(placeholders); i++) {
            if (placeholders[i].stands_alone ? bytes_equal(whole, placeholders[i].name)
                                             : bytes_starts_with(rest, placeholders[i].name)) {
                taken = placeholders[i].name;
                value = placeholders[i].value;
            }
        }
        buf_append(out, value);
        rest = bytes_skip(rest, taken.len);
    }
}

/* Beside the user name, which the client chooses too, the id could be made to fit another token. */
static bool binds_client_id(const char *template)
{
    return strcmp(template, "$c") == 0 || strcmp(template, "%c") == 0 ||
           (strstr(template, "${clientid}") && !strstr(template, "${username}"));
}

static bool check_expected(const struct bk_question *question, struct json_object *claims,
                           struct bk_verdict *verdict)
{
    const struct auth_jwt *config = &question->config->jwt;
    if (config->issuer && !claim_is(claims, "iss", bytes_str(config->issuer)))
        return bk_verdict_refuse(verdict, REASON_TOKEN_WRONG_ISSUER);
    if (config->audience && !claim_is(claims, "aud", bytes_str(config->audience)))
        return bk_verdict_refuse(verdict, REASON_TOKEN_WRONG_AUDIENCE);

    for (size_t i = 0; i < config->claims.count; i++) {
        const struct auth_pair *claim = &config->claims.items[i];
        struct buf expected = { 0 };
        expand(&expected, claim->value, &question->login);
        bool equal = claim_is(claims, claim->name, buf_bytes(&expected));
        buf_deinit(&expected);
        if (!equal)
            return bk_verdict_explain(verdict, REASON_TOKEN_WRONG_CLAIM, "%s", claim->name);
        verdict->bound_to_client_id |= binds_client_id(claim->value);
    }
    return true;
}

/* Leaves *name alone if the claim is absent. */
static bool read_name(struct json_object *claims, const char *key, struct bytes *name,
                      struct bk_verdict *verdict)
{
    struct json_object *value = NULL;
    if (!json_object_object_get_ex(claims, key, &value))
        return true;
    *name = scalar_text(value);
    return (name->ptr && bytes_is_text(*name) && !json_object_is_type(value, json_type_boolean)) ||
           bk_verdict_explain(verdict, REASON_TOKEN_MALFORMED, "%s: must be a name", key);
}

static bool read_identity(const struct auth_jwt *config, struct json_object *claims,
                          struct bk_verdict *verdict)
{
    const char *key = config->username_claim;
    struct bytes name = { 0 };
    if (!read_name(claims, key ? key : "username", &name, verdict) ||
        (!key && !name.len && !read_name(claims, "sub", &name, verdict)) ||
        !check_not_null(claims, "acl", verdict))
        return false;
    verdict->name = bytes_dup(name);
    if (!name.len) {
        verdict->binding = mem_alloc(BK_CLAIMS_DIGEST_SIZE);
        bk_claims_digest(claims, verdict->binding);
    }

    struct fault fault;
    return bk_grants_read(claims, &verdict->acl, &fault) ||
           bk_verdict_explain(verdict, REASON_TOKEN_MALFORMED, "%s", fault.message);
}

static bool ask(const struct bk_question *question, void **connection, struct bk_verdict *verdict)
{
    (void)connection;
    const struct auth_jwt *config = &question->config->jwt;
    if (!bk_source_load(&libjwt.library, verdict))
        return false;
    /* The key, which is all that is left to try, was checked when it was read. */
    if (question->is_probe)
        return true;

    struct bytes field = config->from == AUTH_TOKEN_IN_USERNAME ? question->login.username
                                                                : question->login.password;
    if (!bytes_is_text(field))
        return bk_verdict_refuse(verdict, REASON_TOKEN_MALFORMED);
    char *token = bytes_dup(field);
    struct json_object *claims = verified_claims(config, token, verdict);
    bool admits = claims && check_times(claims, verdict) &&
                  check_expected(question, claims, verdict) &&
                  read_identity(config, claims, verdict);
    json_object_put(claims);
    free(token);
    return admits;
}

const struct bk_source_type bk_jwt_source = {
    .source = BK_SOURCE_JWT,
    .queue_per_worker = 2000,
    .ask = ask,
};

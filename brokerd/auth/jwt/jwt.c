/* Logins by JSON Web Token: what its header and claims must say, and who it then is. */
#include <stdlib.h>

#include "brokerd/auth/jwt/claims.h"
#include "brokerd/auth/jwt/signature.h"
#include "brokerd/auth/jwt/token.h"
#include "brokerd/auth/source/grants.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

/* Any other type, such as logout+jwt, is signed with the same keys and is no login. The names are
 * media types (RFC 7515, 4.1.9); the second is that of access tokens (RFC 9068). */
static bool is_login_type(struct json_object *type)
{
    static const char prefix[] = "application/";
    if (!json_object_is_type(type, json_type_string))
        return type == NULL;
    const char *name = json_object_get_string(type);
    if (strncasecmp(name, prefix, sizeof prefix - 1) == 0)
        name += sizeof prefix - 1;
    return strcasecmp(name, "jwt") == 0 || strcasecmp(name, "at+jwt") == 0;
}

/* The key decides the algorithm, never the token. Keys that the header offers are ignored. */
static bool check_header(struct json_object *header, const char *algorithm,
                         struct bk_verdict *verdict)
{
    struct bytes claimed = jsonx_bytes(jsonx_get(header, "alg"));
    if (!claimed.len)
        return bk_verdict_refuse(verdict, REASON_TOKEN_MALFORMED);
    if (!bytes_equal(claimed, bytes_str(algorithm)))
        return bk_verdict_explain(verdict, REASON_TOKEN_WRONG_ALGORITHM, "expected %s", algorithm);
    if (json_object_object_get_ex(header, "crit", NULL)) /* RFC 7515, 4.1.11 */
        return bk_verdict_explain(verdict, REASON_TOKEN_MALFORMED,
                                  "crit: no extension is supported");
    return is_login_type(jsonx_get(header, "typ")) ||
           bk_verdict_explain(verdict, REASON_TOKEN_MALFORMED, "typ: must be JWT or at+jwt");
}

static bool verify(const struct bk_question *question, struct bytes token,
                   struct bk_verdict *verdict)
{
    const struct auth_jwt *config = &question->config->jwt;
    const char *algorithm = config->jwks_url ? question->algorithm : config->algorithm;
    struct bytes key = config->jwks_url ? bytes_str(question->public_key) : buf_bytes(&config->key);
    struct json_object *header = bk_token_header(token);
    bool passes = check_header(header, algorithm, verdict);
    json_object_put(header);
    return passes && (bk_signature_is_right(token, algorithm, key) ||
                      bk_verdict_refuse(verdict, REASON_TOKEN_BAD_SIGNATURE));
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

static bool claim_is(struct json_object *claims, const char *name, struct bytes expected)
{
    struct json_object *value = jsonx_get(claims, name);
    bool is_list = strcmp(name, "aud") == 0 && json_object_is_type(value, json_type_array);
    for (size_t i = 0; i < (is_list ? json_object_array_length(value) : 1); i++) {
        struct bytes text = bk_claim_text(is_list ? json_object_array_get_idx(value, i) : value);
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
    *name = bk_claim_text(value);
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
    return bk_claims_read_rights(config, claims, &verdict->rights, &fault) ||
           bk_verdict_explain(verdict, REASON_TOKEN_MALFORMED, "%s", fault.message);
}

static bool ask(const struct bk_question *question, void **connection, struct bk_verdict *verdict)
{
    (void)connection;
    if (!bk_signature_prepare(verdict))
        return false;
    /* The key, which is all else there is to try, was checked when it was read. */
    if (question->is_probe)
        return true;

    struct bytes token = bk_token_of(question->config, &question->login);
    struct json_object *claims = bk_token_claims(token);
    bool admits = (claims || bk_verdict_refuse(verdict, REASON_TOKEN_MALFORMED)) &&
                  verify(question, token, verdict) && check_times(claims, verdict) &&
                  check_expected(question, claims, verdict) &&
                  read_identity(&question->config->jwt, claims, verdict);
    json_object_put(claims);
    return admits;
}

const struct bk_source_type bk_jwt_source = {
    .source = BK_SOURCE_JWT,
    .queue_per_worker = 2000,
    .ask = ask,
};

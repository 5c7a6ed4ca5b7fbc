/* What decides a login and its rights: tokens, a web service's replies, rules, stored hashes, and
 * the stored ids of certificates. */
#include <crypt.h>
#include <openssl/hmac.h>

#include "brokerd/auth/jwt/jwk.h"
#include "brokerd/auth/jwt/signature.h"
#include "brokerd/auth/jwt/token.h"
#include "brokerd/auth/source/grants.h"
#include "brokerd/auth/sql/sql_password.h"
#include "common/access/acl_check.h"
#include "common/access/acl_compiled.h"
#include "common/access/acl_json.h"
#include "common/access/acl_reach.h"
#include "common/access/client_ids.h"
#include "common/access/groups.h"
#include "common/access/password.h"
#include "common/access/rights_json.h"
#include "common/mqtt/topic.h"
#include "common/text/base64.h"
#include "common/tls/revocation.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/web_service.h"

#define SECRET "the secret that signs the tokens"

static const struct auth_config *config_of(const char *text)
{
    struct fault fault;
    struct json_object *json = fuzz_json(text);
    const struct auth_config *config = auth_config_from_json(json, &fault);
    json_object_put(json);
    REQUIRE(config);
    return config;
}

/* Rights are stored with their session, and must come back the same. */
static void check_rights(const struct rights *rights)
{
    struct rights *again = NULL;
    char *text = rights_serialize(rights);
    REQUIRE(rights_deserialize(bytes_str(text), &again) && again == rights);
    rights_unref(again);
    free(text);
    struct json_object *shown = json_object_new_object();
    rights_write(rights, shown);
    fuzz_check_json(shown);
    json_object_put(shown);
}

static void check_acl(struct acl *acl)
{
    struct rights *rights = rights_of_acl(acl);
    check_rights(rights);
    rights_unref(rights);
}

static bool admits(const struct bk_source_type *source, const struct auth_config *config,
                   struct bytes password)
{
    struct bk_question question = { .config = config,
                                    .login = { BYTES("c1"), BYTES("dev"), .password = password } };
    struct bk_verdict verdict = { 0 };
    void *connection = NULL;
    bool admitted = source->ask(&question, &connection, &verdict);
    REQUIRE(admitted == (verdict.refusal == REASON_NONE) && (admitted || !verdict.rights));
    REQUIRE(bytes_is_text(bytes_str(verdict.name)) && bytes_is_text(bytes_str(verdict.detail)));
    check_acl(rights_acl(verdict.rights));
    bk_verdict_deinit(&verdict);
    if (connection)
        source->close_connection(connection);
    return admitted;
}

static bool admits_token(struct bytes text)
{
    static const struct auth_config *plain;
    static const struct auth_config *strict;
    if (!plain) {
        plain = config_of("{\"backend\":\"jwt\",\"jwt\":{\"algorithm\":\"HS256\","
                          "\"secret\":\"" SECRET "\"}}");
        strict = config_of("{\"backend\":\"jwt\",\"jwt\":{\"algorithm\":\"HS256\","
                           "\"secret\":\"" SECRET "\",\"issuer\":\"us\",\"audience\":\"mqtt\","
                           "\"groupsClaim\":\"a.b\",\"attributeClaims\":{\"t\":\"a.c.d\"},"
                           "\"usernameClaim\":\"name\",\"claims\":{\"for\":\"c-${clientid}\"}}}");
    }
    bool by_strict = admits(&bk_jwt_source, strict, text);
    return admits(&bk_jwt_source, plain, text) || by_strict;
}

/* No seed holds a signature that is right, so whatever gets in is a forgery. */
static void token(struct bytes input)
{
    REQUIRE(!admits_token(input));
}

static void append_base64url(struct buf *out, struct bytes data)
{
    char *text = base64_encode(data);
    for (const char *c = text; *c && *c != '='; c++)
        *BUF_PUSH(out, char) = *c == '+' ? '-' : *c == '/' ? '_' : *c;
    free(text);
}

/* A line for the header and one for the claims, which are then signed. */
static void claims(struct bytes input)
{
    struct buf text = { 0 };
    uint8_t signature[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    append_base64url(&text, fuzz_until(&input, '\n'));
    buf_append(&text, BYTES("."));
    append_base64url(&text, input);
    REQUIRE(HMAC(EVP_sha256(), SECRET, sizeof SECRET - 1, text.ptr, text.len, signature, &len));
    buf_append(&text, BYTES("."));
    append_base64url(&text, bytes_of(signature, len));
    admits_token(buf_bytes(&text));
    buf_deinit(&text);
}

/* A line for a token, and then a key set. No seed holds a private key. */
static void key_set(struct bytes input)
{
    struct fault fault;
    struct bk_jwk key;
    struct bytes text = fuzz_until(&input, '\n');
    struct json_object *header = bk_token_header(text);
    struct json_object *body = bk_token_claims(text);
    struct json_object *keys = bk_jwk_read_set(input, NULL, &fault);
    struct bk_verdict verdict = { 0 };
    if (header && body && bk_jwk_find(keys, header, &key)) {
        REQUIRE(bk_jwk_supports(bytes_str(key.algorithm)) && bk_signature_prepare(&verdict));
        if (bytes_equal(jsonx_bytes(jsonx_get(header, "alg")), bytes_str(key.algorithm)))
            REQUIRE(!bk_signature_is_right(text, key.algorithm, bytes_str(key.pem)));
    }
    json_object_put(keys);
    json_object_put(body);
    json_object_put(header);
}

/* A digit for the status, and the body. */
static void reply(struct bytes input)
{
    static const long statuses[] = { 200, 204, 302, 400, 403, 500 };
    static const struct auth_config *config;
    if (!config)
        config = config_of("{\"backend\":\"http\",\"http\":{\"url\":\"http://service.invalid/\"}}");
    web_reply.status = FUZZ_ANY(&input, statuses);
    web_reply.body = input;
    bool admitted = admits(&bk_http_source, config, BYTES("password"));
    REQUIRE(admitted ? web_reply.status < 300 : web_reply.status != 204 || input.len > 1 << 20);
}

/* Such a rule lets through on delivery what it lets one filter, and no other, subscribe to. */
static bool names_a_filter(const struct acl *acl)
{
    for (size_t i = 0; acl && i < acl->count; i++) {
        if (acl->entries[i].names_filter)
            return true;
    }
    return false;
}

/* The reach of a subscription is a promise about every topic that it matches. */
static void check_reach(const struct acl_subject *who, struct bytes filter, struct bytes topic)
{
    if (!topic_filter_valid(filter) || !topic_name_valid(topic))
        return;
    for (uint8_t qos = 0; qos <= 2; qos++) {
        enum acl_reach reach = acl_reach(who, filter, qos);
        bool allowed = acl_check(who, &(struct acl_request){ ACL_READ, topic, qos, false }).allowed;
        acl_check(who, &(struct acl_request){ ACL_WRITE, topic, qos, true });
        REQUIRE(acl_reach_verdict(who, filter, qos).allowed || reach != ACL_REACH_ALL);
        if (!topic_matches(filter, topic))
            continue;
        REQUIRE(allowed || reach != ACL_REACH_ALL);
        REQUIRE(!allowed || reach != ACL_REACH_NONE || names_a_filter(who->own));
    }
}

/* A line each for a user name, a client id, a filter and a topic; then the rules. */
static void rules(struct bytes input)
{
    struct fault fault;
    struct acl *acl = NULL;
    if (!bytes_is_text(input))
        return;
    struct acl_subject who = { .username = fuzz_until(&input, '\n') };
    who.client_id = fuzz_until(&input, '\n');
    struct bytes filter = fuzz_until(&input, '\n');
    struct bytes topic = fuzz_until(&input, '\n');
    struct json_object *json = jsonx_parse(input, &fault);
    if (json && bk_grants_read_rules(json, &acl, &fault)) {
        who.own = acl;
        check_acl(acl);
        check_reach(&who, filter, topic);
    } else {
        fuzz_check_fault(&fault);
    }
    json_object_put(json);
    acl_unref(acl);
}

/* The same lines; then a user, whose rules are tried as those of the group "g". */
static void user(struct bytes input)
{
    struct fault fault;
    struct rights *rights = NULL;
    if (!bytes_is_text(input))
        return;
    struct acl_subject who = { .username = fuzz_until(&input, '\n') };
    who.client_id = fuzz_until(&input, '\n');
    struct bytes filter = fuzz_until(&input, '\n');
    struct bytes topic = fuzz_until(&input, '\n');
    struct json_object *json = jsonx_parse(input, &fault);
    if (json_object_is_type(json, json_type_object) && rights_read(json, &rights, &fault)) {
        char name[] = "g";
        struct group_table table;
        struct group group = { .name = name, .acl = rights_acl(rights) };
        group_table_init(&table, &(struct groups){ &group, 1 });
        who.rights = rights;
        who.groups = &table;
        check_reach(&who, filter, topic);
        if (topic_filter_valid(filter) && bytes_starts_with(filter, BYTES("$share/")))
            acl_join(&who, filter, 0);
        size_t strength = client_ids_claim(&who, CLIENT_ID_NO_CLAIM).strength;
        REQUIRE(strength == CLIENT_ID_EXACT || strength <= CLIENT_ID_ANY + who.client_id.len);
        REQUIRE(client_ids_claim(&who, CLIENT_ID_ANY + topic.len).strength <= strength);
        group_table_deinit(&table);
    }
    json_object_put(json);
    rights_unref(rights);
}

static void stored_rules(struct bytes input)
{
    struct rights *rights = NULL;
    if (rights_deserialize(input, &rights))
        check_rights(rights);
    rights_unref(rights);
}

/* Hashing is slow by design, and bcrypt's is not ours. */
STAND_IN(crypt_rn);
char *__wrap_crypt_rn(const char *phrase, const char *setting, void *data, int size)
{
    (void)phrase, (void)setting, (void)data, (void)size;
    return NULL;
}

/* A stored hash, of every kind that a database may be said to hold. None is of this password. */
static void hash(struct bytes input)
{
    enum { MOST_ITERATIONS = 20 };
    char *stored = bytes_dup(input);
    struct bk_sql_password row = { bytes_of(stored, input.len), BYTES("salt"), 1 };
    struct auth_sql config = { .digest = "SHA256" };
    for (config.hash = AUTH_HASH_SHA256; config.hash <= AUTH_HASH_PBKDF2; config.hash++) {
        struct bk_verdict verdict = { 0 };
        if (password_iterations(stored) <= MOST_ITERATIONS)
            REQUIRE(!bk_sql_password_check(&config, &row, BYTES("a guess"), &verdict));
        bk_verdict_deinit(&verdict);
    }
    free(stored);
}

/* Of an issuer without a name, who has revoked the serial number 7. */
static struct tls_revocations *make_revocations(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    X509_CRL *list = X509_CRL_new();
    X509_REVOKED *entry = X509_REVOKED_new();
    ASN1_INTEGER *serial = ASN1_INTEGER_new();
    REQUIRE(ASN1_INTEGER_set(serial, 7) && X509_REVOKED_set_serialNumber(entry, serial) &&
            X509_CRL_add0_revoked(list, entry) &&
            X509_STORE_add_crl(SSL_CTX_get_cert_store(context), list));
    struct tls_revocations *made = tls_revocations_new(context);
    ASN1_INTEGER_free(serial);
    X509_CRL_free(list);
    SSL_CTX_free(context);
    return made;
}

/* A revoked certificate counts, whatever follows it in the chain. */
static void certificate(struct bytes input)
{
    static struct tls_revocations *revocations;
    revocations = revocations ? revocations : make_revocations();
    bool covered = tls_revocations_cover(revocations, input);
    REQUIRE(covered || !bytes_starts_with(input, BYTES("\xda\x39\xa3\xee\2\1\7")));
}

void fuzz_one(struct bytes input)
{
    static const struct fuzz_parser parsers[] = {
        { "token", token }, { "claims", claims },       { "reply", reply },
        { "rules", rules }, { "stored", stored_rules }, { "hash", hash },
        { "user", user },   { "keys", key_set },        { "certificate", certificate },
    };
    fuzz_dispatch(input, parsers, ARRAY_LEN(parsers));
}

/* Whoever obtains a ticket key or a cached session can decrypt the TLS 1.2 traffic recorded under
 * it, so neither is kept for long. A key seals tickets for one lifetime, opens them for one more,
 * and is erased. Ages are on the monotonic clock.
 *
 * OpenSSL's own session cache is not used: it is bounded by count, whatever the size of the
 * certificates in it, and resumes a session without asking us. */
#include "common/tls/resume.h"

#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <uv.h>

#include "common/base/clock.h"
#include "common/containers/list.h"
#include "common/containers/table.h"
#include "common/tls/revocation.h"

enum {
    LIFETIME_MS = 2 * 60 * 60 * 1000,
    MAX_CACHE_BYTES = 8 << 20,
    KEY_NAME_SIZE = 16, /* fixed by OpenSSL */
};

struct ticket_key {
    struct {
        uint8_t name[KEY_NAME_SIZE];
        uint8_t cipher[32];
        uint8_t mac[32];
    } random;
    int64_t made_ms;
    bool exists;
};

struct cached_session {
    struct table_node by_id;
    struct list_node by_age;
    int64_t made_ms;
    uint8_t id[SSL_MAX_SSL_SESSION_ID_LENGTH];
    size_t len;
    uint8_t der[];
};

/* Belongs to the context, which handshakes on other threads may keep after it was replaced. */
struct resumption {
    uv_mutex_t lock;
    struct ticket_key current;
    struct ticket_key previous;
    struct table by_id;
    struct list by_age;
    size_t cached_bytes;
};

static int resumption_index;

static struct resumption *resumption_of(const SSL_CTX *context)
{
    return SSL_CTX_get_ex_data(context, resumption_index);
}

/* When the last of its issuer's revocation lists expires; INT64_MAX if there is none that does. */
static int64_t lists_end_ms(SSL *ssl, X509 *certificate)
{
    X509_STORE_CTX *lookup = X509_STORE_CTX_new();
    STACK_OF(X509_CRL) *lists = NULL;
    if (lookup &&
        X509_STORE_CTX_init(lookup, SSL_CTX_get_cert_store(SSL_get_SSL_CTX(ssl)), NULL, NULL))
        lists = X509_STORE_CTX_get1_crls(lookup, X509_get_issuer_name(certificate));
    int64_t end_ms = sk_X509_CRL_num(lists) > 0 ? 0 : INT64_MAX;
    for (int i = 0; i < sk_X509_CRL_num(lists); i++) {
        const ASN1_TIME *next = X509_CRL_get0_nextUpdate(sk_X509_CRL_value(lists, i));
        int64_t own_ms = INT64_MAX;
        if (next)
            clock_from_asn1(next, &own_ms);
        end_ms = own_ms > end_ms ? own_ms : end_ms;
    }
    sk_X509_CRL_pop_free(lists, X509_CRL_free);
    X509_STORE_CTX_free(lookup);
    return end_ms;
}

/* Resuming verifies nothing and keeps no chain. A session that verified one is therefore stamped
 * with the time at which that ends, followed by its id. Later tickets inherit the stamp. */
static int stamp_session(SSL *ssl, void *unused)
{
    (void)unused;
    STACK_OF(X509) *chain = SSL_get0_verified_chain(ssl);
    if (sk_X509_num(chain) <= 0)
        return 1;
    int64_t end_ms = lists_end_ms(ssl, sk_X509_value(chain, 0));
    for (int i = 0; i < sk_X509_num(chain); i++) {
        int64_t own_ms = 0;
        clock_from_asn1(X509_get0_notAfter(sk_X509_value(chain, i)), &own_ms);
        end_ms = own_ms < end_ms ? own_ms : end_ms;
    }
    struct buf stamp = { 0 };
    buf_append(&stamp, bytes_of(&end_ms, sizeof end_ms));
    tls_chain_id(ssl, &stamp);
    int ok = SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), stamp.ptr, stamp.len);
    buf_deinit(&stamp);
    return ok;
}

/* Returns the id. */
static struct bytes read_stamp(SSL_SESSION *session, int64_t *end_ms)
{
    void *stamp = NULL;
    size_t len = 0;
    *end_ms = INT64_MAX;
    if (!SSL_SESSION_get0_ticket_appdata(session, &stamp, &len) || len < sizeof *end_ms)
        return bytes_of(NULL, 0);
    memcpy(end_ms, stamp, sizeof *end_ms);
    return bytes_skip(bytes_of(stamp, len), sizeof *end_ms);
}

static bool chain_has_ended(SSL_SESSION *session)
{
    int64_t end_ms;
    read_stamp(session, &end_ms);
    return clock_utc_ms() >= end_ms;
}

void tls_resume_certificate_id(const SSL *ssl, struct buf *id)
{
    int64_t end_ms;
    if (SSL_session_reused(ssl))
        buf_append(id, read_stamp(SSL_get_session(ssl), &end_ms));
    else
        tls_chain_id(ssl, id);
}

static SSL_TICKET_RETURN check_ticket(SSL *ssl, SSL_SESSION *session, const unsigned char *key_name,
                                      size_t key_name_len, SSL_TICKET_STATUS status, void *unused)
{
    (void)ssl, (void)key_name, (void)key_name_len, (void)unused;
    if ((status != SSL_TICKET_SUCCESS && status != SSL_TICKET_SUCCESS_RENEW) ||
        chain_has_ended(session))
        return SSL_TICKET_RETURN_IGNORE_RENEW;
    return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

static void drop_session(struct resumption *resumption, struct cached_session *cached)
{
    table_remove(&resumption->by_id, &cached->by_id);
    list_remove(&resumption->by_age, &cached->by_age);
    resumption->cached_bytes -= sizeof *cached + cached->len;
    OPENSSL_cleanse(cached->der, cached->len);
    free(cached);
}

static void expire(struct resumption *resumption)
{
    int64_t now_ms = clock_monotonic_ms();
    struct ticket_key *current = &resumption->current;
    if (!current->exists || now_ms - current->made_ms >= LIFETIME_MS) {
        resumption->previous = *current;
        current->made_ms = now_ms;
        current->exists = RAND_priv_bytes((uint8_t *)&current->random, sizeof current->random) == 1;
    }
    if (now_ms - resumption->previous.made_ms >= 2 * (int64_t)LIFETIME_MS)
        OPENSSL_cleanse(&resumption->previous, sizeof resumption->previous);

    LIST_EACH (node, &resumption->by_age) {
        struct cached_session *cached = CONTAINER_OF(node, struct cached_session, by_age);
        if (now_ms - cached->made_ms < LIFETIME_MS && resumption->cached_bytes <= MAX_CACHE_BYTES)
            break;
        drop_session(resumption, cached);
    }
}

/* What is past its time is gone by the time that this returns. */
static struct resumption *lock(const SSL_CTX *context)
{
    struct resumption *resumption = resumption_of(context);
    uv_mutex_lock(&resumption->lock);
    expire(resumption);
    return resumption;
}

void tls_resume_expire(SSL_CTX *context)
{
    uv_mutex_unlock(&lock(context)->lock);
}

static bool use_key(struct ticket_key *key, const uint8_t *iv, EVP_CIPHER_CTX *cipher,
                    EVP_MAC_CTX *mac, int sealing)
{
    OSSL_PARAM digest[] = { OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
                            OSSL_PARAM_construct_end() };
    return key->exists &&
           EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), NULL, key->random.cipher, iv, sealing) &&
           EVP_MAC_init(mac, key->random.mac, sizeof key->random.mac, digest);
}

static int choose_key(SSL *ssl, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher,
                      EVP_MAC_CTX *mac, int sealing)
{
    enum { NO_TICKET, USE, USE_AND_RENEW };
    if (sealing && RAND_bytes(iv, EVP_CIPHER_get_iv_length(EVP_aes_256_cbc())) != 1)
        return NO_TICKET;
    struct resumption *resumption = lock(SSL_get_SSL_CTX(ssl));
    struct ticket_key *key = &resumption->current;
    if (sealing)
        memcpy(name, key->random.name, KEY_NAME_SIZE);
    else if (memcmp(name, key->random.name, KEY_NAME_SIZE) != 0)
        key = &resumption->previous;
    bool usable = memcmp(name, key->random.name, KEY_NAME_SIZE) == 0 &&
                  use_key(key, iv, cipher, mac, sealing);
    uv_mutex_unlock(&resumption->lock);
    if (!usable)
        return NO_TICKET;
    /* A renewed TLS 1.2 ticket would carry the old secret on under the new key. */
    return !sealing && SSL_version(ssl) >= TLS1_3_VERSION ? USE_AND_RENEW : USE;
}

static struct cached_session *find_session(const struct resumption *resumption, struct bytes id)
{
    for (struct table_node *n = table_find(&resumption->by_id, bytes_hash(id, 0)); n;
         n = table_find_next(n)) {
        struct cached_session *cached = CONTAINER_OF(n, struct cached_session, by_id);
        if (bytes_equal(bytes_of(cached->id, sizeof cached->id), id))
            return cached;
    }
    return NULL;
}

static struct bytes id_of(const SSL_SESSION *session)
{
    unsigned len = 0;
    const uint8_t *id = SSL_SESSION_get_id(session, &len);
    return bytes_of(id, len);
}

/* Returns 0, since it keeps no reference. A session that got a ticket has no id. */
static int cache_session(SSL *ssl, SSL_SESSION *session)
{
    struct bytes id = id_of(session);
    if (SSL_version(ssl) >= TLS1_3_VERSION || id.len != SSL_MAX_SSL_SESSION_ID_LENGTH ||
        !stamp_session(ssl, NULL))
        return 0;
    int len = i2d_SSL_SESSION(session, NULL);
    if (len <= 0)
        return 0;
    struct cached_session *cached = mem_zalloc(sizeof *cached + (size_t)len);
    uint8_t *der = cached->der;
    i2d_SSL_SESSION(session, &der);
    cached->len = (size_t)len;
    bytes_put(cached->id, id);

    struct resumption *resumption = lock(SSL_get_SSL_CTX(ssl));
    cached->made_ms = clock_monotonic_ms();
    table_insert(&resumption->by_id, &cached->by_id, bytes_hash(id, 0));
    list_append(&resumption->by_age, &cached->by_age);
    resumption->cached_bytes += sizeof *cached + cached->len;
    uv_mutex_unlock(&resumption->lock);
    return 0;
}

static SSL_SESSION *recall_session(SSL *ssl, const unsigned char *id, int id_len, int *copy)
{
    *copy = 0;
    struct resumption *resumption = lock(SSL_get_SSL_CTX(ssl));
    const struct cached_session *cached = find_session(resumption, bytes_of(id, (size_t)id_len));
    const uint8_t *der = cached ? cached->der : NULL;
    SSL_SESSION *session = cached ? d2i_SSL_SESSION(NULL, &der, (long)cached->len) : NULL;
    uv_mutex_unlock(&resumption->lock);
    if (!session || !chain_has_ended(session))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

/* After a fatal alert (RFC 5246, 7.2.2). */
static void forget_session(SSL_CTX *context, SSL_SESSION *session)
{
    struct resumption *resumption = lock(context);
    struct cached_session *cached = find_session(resumption, id_of(session));
    if (cached)
        drop_session(resumption, cached);
    uv_mutex_unlock(&resumption->lock);
}

void tls_resume_free_ssl(SSL *ssl)
{
    if (ssl)
        SSL_set_shutdown(ssl, SSL_SENT_SHUTDOWN);
    SSL_free(ssl);
}

static void free_resumption(void *context, void *pointer, CRYPTO_EX_DATA *data, int index,
                            long number, void *argument)
{
    (void)context, (void)data, (void)index, (void)number, (void)argument;
    struct resumption *resumption = pointer;
    if (!resumption)
        return;
    LIST_EACH (node, &resumption->by_age)
        drop_session(resumption, CONTAINER_OF(node, struct cached_session, by_age));
    table_deinit(&resumption->by_id);
    uv_mutex_destroy(&resumption->lock);
    OPENSSL_cleanse(resumption, sizeof *resumption);
    free(resumption);
}

static void make_index(void)
{
    resumption_index = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, free_resumption);
}

bool tls_resume_enable(SSL_CTX *context)
{
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, make_index);
    struct resumption *resumption = mem_zalloc(sizeof *resumption);
    if (resumption_index < 0 || !SSL_CTX_set_ex_data(context, resumption_index, resumption)) {
        free(resumption);
        return false;
    }
    uv_mutex_init(&resumption->lock);

    const struct bytes name = BYTES("elxmqttbroker");
    SSL_CTX_set_session_id_context(context, name.ptr, (unsigned)name.len);
    SSL_CTX_set_timeout(context, LIFETIME_MS / 1000);
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_tlsext_ticket_key_evp_cb(context, choose_key);
    SSL_CTX_set_session_ticket_cb(context, stamp_session, check_ticket, NULL);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_SERVER | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, cache_session);
    SSL_CTX_sess_set_get_cb(context, recall_session);
    SSL_CTX_sess_set_remove_cb(context, forget_session);
    return true;
}

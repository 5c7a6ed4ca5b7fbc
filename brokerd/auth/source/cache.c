#include "brokerd/auth/source/cache.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>

struct bk_fingerprinter {
    EVP_MAC_CTX *hmac;
};

struct entry {
    struct table_node by_key;
    struct list_node by_use;
    struct bk_fingerprint key;
    int64_t until_ms;
    struct bk_verdict verdict;
};

struct bk_fingerprinter *bk_fingerprinter_new(void)
{
    uint8_t key[32];
    OSSL_PARAM parameters[] = { OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256",
                                                                 0),
                                OSSL_PARAM_construct_end() };
    EVP_MAC *algorithm = EVP_MAC_fetch(NULL, "HMAC", NULL);
    EVP_MAC_CTX *hmac = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
    EVP_MAC_free(algorithm);
    if (!hmac || RAND_priv_bytes(key, sizeof key) != 1 ||
        !EVP_MAC_init(hmac, key, sizeof key, parameters))
        abort();

    struct bk_fingerprinter *fingerprinter = mem_alloc(sizeof *fingerprinter);
    fingerprinter->hmac = hmac;
    return fingerprinter;
}

void bk_fingerprinter_free(struct bk_fingerprinter *fingerprinter)
{
    if (fingerprinter)
        EVP_MAC_CTX_free(fingerprinter->hmac);
    free(fingerprinter);
}

struct bk_fingerprint bk_fingerprint_of(struct bk_fingerprinter *fingerprinter,
                                        const struct bytes *fields, size_t count)
{
    EVP_MAC_CTX *hmac = fingerprinter->hmac;
    bool hashed = EVP_MAC_init(hmac, NULL, 0, NULL);
    /* Each length goes in too, so that no byte can move from one field to the next unnoticed. */
    for (const struct bytes *field = fields; field < fields + count; field++)
        hashed = hashed && EVP_MAC_update(hmac, (const uint8_t *)&field->len, sizeof field->len) &&
                 EVP_MAC_update(hmac, field->ptr, field->len);

    struct bk_fingerprint fingerprint;
    size_t len = 0;
    if (!hashed || !EVP_MAC_final(hmac, (uint8_t *)&fingerprint, &len, sizeof fingerprint))
        abort();
    return fingerprint;
}

/* Rules count in full even where they are shared: the limit errs on the safe side. */
static size_t size_of(const struct entry *entry)
{
    return sizeof *entry + bytes_str(entry->verdict.name).len +
           bytes_str(entry->verdict.detail).len + rights_size(entry->verdict.rights);
}

static void drop(struct bk_cache *cache, struct entry *entry)
{
    cache->bytes -= size_of(entry);
    table_remove(&cache->entries, &entry->by_key);
    list_remove(&cache->by_use, &entry->by_use);
    bk_verdict_deinit(&entry->verdict);
    free(entry);
}

static void shrink_to(struct bk_cache *cache, size_t bytes)
{
    LIST_EACH (node, &cache->by_use) {
        if (cache->bytes <= bytes)
            break;
        drop(cache, CONTAINER_OF(node, struct entry, by_use));
    }
}

static struct entry *find(const struct bk_cache *cache, const struct bk_fingerprint *key)
{
    for (struct table_node *n = table_find(&cache->entries, key->words[0]); n;
         n = table_find_next(n)) {
        struct entry *entry = CONTAINER_OF(n, struct entry, by_key);
        if (bk_fingerprint_equal(&entry->key, key))
            return entry;
    }
    return NULL;
}

void bk_cache_clear(struct bk_cache *cache)
{
    shrink_to(cache, 0);
    table_deinit(&cache->entries);
}

void bk_cache_put(struct bk_cache *cache, const struct bk_fingerprint *key,
                  const struct bk_verdict *verdict, int64_t until_ms)
{
    struct entry *entry = find(cache, key);
    if (entry)
        drop(cache, entry);
    entry = mem_alloc(sizeof *entry);
    *entry =
        (struct entry){ .key = *key, .until_ms = until_ms, .verdict = bk_verdict_copy(verdict) };
    table_insert(&cache->entries, &entry->by_key, key->words[0]);
    list_append(&cache->by_use, &entry->by_use);
    cache->bytes += size_of(entry);
    shrink_to(cache, cache->max_bytes);
}

const struct bk_verdict *bk_cache_get(struct bk_cache *cache, const struct bk_fingerprint *key,
                                      int64_t now_ms)
{
    struct entry *entry = find(cache, key);
    if (!entry)
        return NULL;
    if (now_ms >= entry->until_ms) {
        drop(cache, entry);
        return NULL;
    }
    list_remove(&cache->by_use, &entry->by_use);
    list_append(&cache->by_use, &entry->by_use);
    return &entry->verdict;
}

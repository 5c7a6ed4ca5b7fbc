#include "brokerd/auth/chain.h"

#include "proto-ipc/model/base/model.h"

static const struct bk_source_type *const types[] = {
    [AUTH_BUILTIN] = &bk_hash_source, [AUTH_MYSQL] = &bk_sql_source,
    [AUTH_MARIADB] = &bk_sql_source,  [AUTH_POSTGRES] = &bk_sql_source,
    [AUTH_JWT] = &bk_jwt_source,      [AUTH_HTTP] = &bk_http_source,
};

static struct bk_chain_link link_open(const struct bk_chain *chain,
                                      const struct auth_config *config)
{
    /* A built-in verdict is kept under the stored hash, so it cannot go out of date. */
    bool builtin = config->backend == AUTH_BUILTIN;
    int64_t remember_ms = builtin ? BK_REMEMBER_FOR_GOOD : (int64_t)config->cache_s * 1000;
    const struct bk_source_type *type = types[config->backend];
    struct bk_chain_link link = {
        .config = model_ref(config),
        .source = type->source,
        .verifier = bk_verifier_open(chain->loop, type, remember_ms, chain->called),
    };
    if (builtin)
        link.quick_verifier =
            bk_verifier_open(chain->loop, &bk_quick_hash_source, remember_ms, chain->called);
    if (config->jwt.jwks_url)
        link.keys = bk_key_set_open(chain->loop, config, chain->woken);
    return link;
}

static void link_close(const struct bk_chain_link *link)
{
    bk_verifier_close(link->verifier);
    bk_verifier_close(link->quick_verifier);
    bk_key_set_close(link->keys);
    model_unref(link->config);
}

/* Takes the link out of old if it is there. */
static struct bk_chain_link link_for(struct bk_chain *old, const struct auth_config *config)
{
    for (size_t i = 0; i < old->count; i++) {
        struct bk_chain_link link = old->links[i];
        if (auth_config_equal(link.config, config)) {
            old->links[i] = old->links[--old->count];
            return link;
        }
    }
    return link_open(old, config);
}

void bk_chain_set(struct bk_chain *chain, const struct auth_config *config)
{
    struct bk_chain old = *chain;
    chain->config = model_ref(config);
    chain->generation++;
    for (chain->count = 0; config && auth_config_source(config, chain->count); chain->count++)
        chain->links[chain->count] = link_for(&old, auth_config_source(config, chain->count));
    for (size_t i = 0; i < old.count; i++)
        link_close(&old.links[i]);
    model_unref(old.config);
}

const struct bk_chain_link *bk_chain_find(const struct bk_chain *chain, enum bk_source source)
{
    for (size_t i = 0; i < chain->count; i++) {
        if (chain->links[i].source == source)
            return &chain->links[i];
    }
    return NULL;
}

const struct auth_config *bk_chain_find_config(const struct auth_config *config,
                                               enum bk_source source)
{
    const struct auth_config *found = NULL;
    for (size_t i = 0;
         (found = auth_config_source(config, i)) && types[found->backend]->source != source;)
        i++;
    return found;
}

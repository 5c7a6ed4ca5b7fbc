#include "brokerd/bridge/bridge.h"

#include <stdlib.h>

#include "brokerd/bridge/dialler.h"
#include "brokerd/bridge/outbound.h"
#include "common/text/log.h"
#include "proto-ipc/model/base/model.h"
#include "proto-ipc/model/bridge_tls.h"

struct bk_bridges {
    struct bk_broker *broker;
    const struct bridge_configs *configs; /* NULL before the first switch */
    struct bk_link **links;               /* one for each of them */
    size_t count;
    X509_STORE *system_store;
    struct list trials;
    bool changed; /* by the switch that is under way */
};

struct bk_bridges_change {
    const struct bridge_configs *configs;
    SSL_CTX *tls[]; /* for each of them; NULL without TLS, and for one that stays as it is */
};

struct bk_bridges *bk_bridges_new(struct bk_broker *broker)
{
    struct bk_bridges *bridges = mem_zalloc(sizeof *bridges);
    bridges->broker = broker;
    return bridges;
}

static void close_links(struct bk_bridges *bridges, bool for_good)
{
    for (size_t i = 0; i < bridges->count; i++) {
        if (bridges->links[i])
            bk_link_close(bridges->links[i], for_good);
        bridges->changed |= bridges->links[i] != NULL;
    }
    free(bridges->links);
    model_unref(bridges->configs);
}

void bk_bridges_close(struct bk_bridges *bridges)
{
    if (!bridges)
        return;
    bk_trial_end_all(&bridges->trials);
    close_links(bridges, false);
    X509_STORE_free(bridges->system_store);
    free(bridges);
}

/* Where the link of that name is held, or NULL. */
static struct bk_link **find_link(const struct bk_bridges *bridges, const char *name)
{
    for (size_t i = 0; i < bridges->count; i++)
        if (bridges->links[i] && strcmp(bridges->links[i]->config->name, name) == 0)
            return &bridges->links[i];
    return NULL;
}

/* A bridge that does not change keeps what it has. */
static bool prepare_tls(struct bk_bridges *bridges, const struct bridge_config *config,
                        SSL_CTX **tls, struct fault *fault)
{
    struct bk_link **running = find_link(bridges, config->name);
    if (!config->tls || (running && bridge_config_equal((*running)->config, config)))
        return true;
    *tls = bridge_tls_context(config, &bridges->system_store, fault);
    return *tls || fault_within(fault, "bridge \"%s\": ", config->name);
}

static struct bk_bridges_change *change_new(const struct bridge_configs *configs)
{
    struct bk_bridges_change *change =
        mem_zalloc(sizeof *change + configs->count * sizeof(SSL_CTX *));
    change->configs = model_ref(configs);
    return change;
}

struct bk_bridges_change *bk_bridges_prepare(struct bk_bridges *bridges,
                                             const struct bridge_configs *configs,
                                             struct fault *fault)
{
    struct bk_bridges_change *change = change_new(configs);
    for (size_t i = 0; i < configs->count; i++) {
        if (!prepare_tls(bridges, &configs->items[i], &change->tls[i], fault)) {
            bk_bridges_discard(change);
            return NULL;
        }
    }
    return change;
}

struct bk_bridges_change *bk_bridges_accept(struct bk_bridges *bridges,
                                            const struct bridge_configs *configs)
{
    struct bk_bridges_change *change = change_new(configs);
    for (size_t i = 0; i < configs->count; i++) {
        struct fault fault;
        if (!prepare_tls(bridges, &configs->items[i], &change->tls[i], &fault))
            log_warn("%s; it cannot run on this node until that is mended", fault.message);
    }
    return change;
}

void bk_bridges_discard(struct bk_bridges_change *change)
{
    if (!change)
        return;
    for (size_t i = 0; i < change->configs->count; i++)
        SSL_CTX_free(change->tls[i]);
    model_unref(change->configs);
    free(change);
}

/* Moves the link of that name out of the running set, or makes one. Takes tls. */
static struct bk_link *carry_over(struct bk_bridges *bridges, const struct bridge_config *config,
                                  SSL_CTX *tls)
{
    struct bk_link **running = find_link(bridges, config->name);
    struct bk_link *link = running ? *running : bk_link_new(bridges->broker, config->name);
    if (running)
        *running = NULL;
    if (running && bridge_config_equal(link->config, config)) {
        link->config = config;
    } else {
        bk_link_configure(link, config, tls);
        bridges->changed = true;
    }
    return link;
}

void bk_bridges_switch(struct bk_bridges *bridges, struct bk_bridges_change *change)
{
    const struct bridge_configs *configs = change->configs;
    struct bk_link **links = mem_alloc(configs->count * sizeof(struct bk_link *));
    bool any_enabled = false;
    bridges->changed = false;
    for (size_t i = 0; i < configs->count; i++) {
        links[i] = carry_over(bridges, &configs->items[i], change->tls[i]);
        any_enabled |= configs->items[i].enabled;
    }
    free(change);

    close_links(bridges, true);
    bk_receiver_prune(bridges->broker->core, &bk_outbound_type);
    bridges->configs = configs;
    bridges->links = links;
    bridges->count = configs->count;
    if (bridges->changed)
        bk_receiver_bridges_changed(bridges->broker->core, any_enabled);
}

void bk_bridges_follow_lead(struct bk_bridges *bridges)
{
    for (size_t i = 0; i < bridges->count; i++)
        bk_link_follow_lead(bridges->links[i]);
}

bool bk_bridges_try(struct bk_bridges *bridges, const struct bridge_configs *one, bk_trial_fn *done,
                    void *context, struct fault *fault)
{
    SSL_CTX *tls = NULL;
    if (one->items->tls && !(tls = bridge_tls_context(one->items, &bridges->system_store, fault)))
        return false;
    bk_trial_start(bridges->broker, &bridges->trials, one, tls, done, context);
    return true;
}

bool bk_bridges_status(const struct bk_bridges *bridges, size_t index, struct bk_bridge_status *out)
{
    if (index < bridges->count)
        *out = bk_link_status(bridges->links[index]);
    return index < bridges->count;
}

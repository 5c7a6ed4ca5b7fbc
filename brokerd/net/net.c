#include "brokerd/net/net.h"

#include "brokerd/net/listener.h"
#include "brokerd/net/loop.h"
#include "brokerd/net/state.h"
#include "brokerd/net/threads.h"
#include "brokerd/net/wait.h"
#include "common/platform/os.h"
#include "common/schema/field.h"
#include "common/tls/tls.h"

enum {
    MAX_HANDSHAKE_WORKERS = 3, /* libuv's pool has four; one is left for name look-ups and files */
    MAX_AUTOMATIC_THREADS = 8, /* beyond that, the routing thread is the limit for most loads */
    MEMORY_PER_AUTOMATIC_THREAD = 16 * BK_IO_THREAD_BYTES,
};

unsigned bk_net_default_threads(unsigned cores, uint64_t memory_bytes)
{
    /* On two cores, the store, the logins and adminsrv need the second. */
    unsigned count = cores > 2 ? cores - 1 : 0;
    if (count > MAX_AUTOMATIC_THREADS)
        count = MAX_AUTOMATIC_THREADS;
    uint64_t affordable = memory_bytes / MEMORY_PER_AUTOMATIC_THREAD;
    return memory_bytes && affordable < count ? (unsigned)affordable : count;
}

unsigned bk_net_threads_for(const struct config *config)
{
    if (config->mqtt.io_threads != FIELD_AUTOMATIC)
        return (unsigned)config->mqtt.io_threads;
    return bk_net_default_threads(os_usable_cores(), os_memory_limit_bytes());
}

static bool load_certificate(struct bk_net *net, struct fault *fault)
{
    const struct config *config = net->config;
    if (!listen_address_on(&config->mqtt.tls) && !listen_address_on(&config->mqtt.wss))
        return true;
    net->tls = tls_server_new(&config->tls, true, fault);
    bk_net_wake_by(net, 0);
    return net->tls != NULL;
}

struct bk_net *bk_net_open(uv_loop_t *loop, const struct config *config, unsigned threads,
                           const struct bk_net_handler *handler, void *context, struct fault *fault)
{
    struct bk_net *net = bk_net_new(loop, handler, context, fault);
    if (!net)
        return NULL;
    unsigned cores = uv_available_parallelism();
    net->config = config;
    net->connect_timeout_ms = BK_HANDSHAKE_TIMEOUT_MS;
    net->max_running_handshakes = cores < MAX_HANDSHAKE_WORKERS ? cores : MAX_HANDSHAKE_WORKERS;
    net->received = mem_alloc(BK_READ_SIZE);
    if (!load_certificate(net, fault) || (threads && !bk_threads_start(net, threads, fault)) ||
        !bk_listeners_open(net, fault)) {
        bk_net_close(net);
        return NULL;
    }
    return net;
}

void bk_net_close(struct bk_net *net)
{
    bk_listeners_close(net);
    tls_server_free(net->tls);
    net->tls = NULL;
    bk_net_wind_down(net);
    if (net->threads)
        bk_threads_stop(net->threads);
}

void bk_net_flush(struct bk_net *net)
{
    if (net->threads)
        bk_threads_flush(net->threads);
}

void bk_net_settle(struct bk_net *net)
{
    if (net->threads)
        bk_threads_settle(net->threads);
}

void bk_net_set_memory_limit(struct bk_net *net, uint64_t bytes)
{
    net->max_conn_bytes = bytes;
}

uint64_t bk_net_memory_bytes(const struct bk_net *net)
{
    return net->conn_bytes;
}

void bk_net_set_connect_timeout(struct bk_net *net, int64_t ms)
{
    net->connect_timeout_ms = ms;
}

bool bk_net_listener(const struct bk_net *net, size_t index, struct bk_listener_status *out)
{
    return bk_listeners_describe(net, index, out);
}

bool bk_net_certificate_revoked(const struct bk_net *net, struct bytes id)
{
    return net->tls && tls_server_revoked(net->tls, id);
}

bool bk_net_certificate_expiry(const struct bk_net *net, int64_t *utc_ms)
{
    if (net->tls)
        *utc_ms = tls_server_expiry_ms(net->tls);
    return net->tls != NULL;
}

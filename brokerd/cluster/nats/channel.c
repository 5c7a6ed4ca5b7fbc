#include "brokerd/cluster/nats/channel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "brokerd/cluster/nats/greeting.h"
#include "common/base/mem.h"
#include "common/base/random.h"
#include "common/text/jsonx.h"

enum { CONNECT_MS = 2000, WRITE_MS = 2000, PING_MS = 2000, MISSED_PINGS = 2 };

void bk_channel_init(struct bk_channel *channel, struct bk_uplink *uplink, const char *role,
                     int64_t wait_ms)
{
    *channel = (struct bk_channel){ .uplink = uplink, .role = role, .wait_ms = wait_ms };
    if (uv_mutex_init(&channel->lock) != 0)
        abort();
}

void bk_channel_deinit(struct bk_channel *channel)
{
    uv_mutex_destroy(&channel->lock);
}

bool bk_channel_is_up(const struct bk_channel *channel)
{
    return channel->nc && !bk_nats.natsConnection_IsClosed(channel->nc);
}

/* Such as a subject that the account may not use. */
static void on_error(natsConnection *nc, natsSubscription *subscription, natsStatus status,
                     void *uplink)
{
    (void)subscription;
    const char *text = NULL;
    bk_nats.natsConnection_GetLastError(nc, &text);
    struct fault fault;
    fault_format(&fault, FAULT_UNAVAILABLE, "NATS reports: %s",
                 text && *text ? text : bk_nats.natsStatus_GetText(status));
    bk_uplink_mishap(uplink, &fault);
}

/* libnats pastes credentials between the quotes of a JSON string as they are. */
static char *escape(const char *text)
{
    struct json_object *json = json_object_new_string(text);
    struct bytes quoted = jsonx_print(json);
    char *escaped = bytes_dup(bytes_of(quoted.ptr + 1, quoted.len - 2));
    json_object_put(json);
    return escaped;
}

static void set_credentials(natsOptions *options, const char *credentials)
{
    char *escaped = escape(credentials);
    char *colon = strchr(escaped, ':');
    if (colon) {
        *colon = 0;
        bk_nats.natsOptions_SetUserInfo(options, escaped, colon + 1);
    } else if (*escaped) {
        bk_nats.natsOptions_SetToken(options, escaped);
    }
    free(escaped);
}

static natsOptions *make_options(const struct bk_channel *channel, const char *url)
{
    const struct config_cluster *cluster = &channel->uplink->config->cluster;
    natsOptions *options = NULL;
    bk_nats.natsOptions_Create(&options);
    char *name = mem_printf("elxmqttbroker %s %s %s", cluster->name, cluster->node, channel->role);
    bk_nats.natsOptions_SetName(mem_checked(options), name);
    free(name);
    bk_nats.natsOptions_SetURL(options, url);
    set_credentials(options, cluster->credentials);
    bk_nats.natsOptions_SetAllowReconnect(options, false);
    bk_nats.natsOptions_SetTimeout(options, CONNECT_MS);
    bk_nats.natsOptions_SetWriteDeadline(options, WRITE_MS);
    bk_nats.natsOptions_SetPingInterval(options, PING_MS);
    bk_nats.natsOptions_SetMaxPingsOut(options, MISSED_PINGS);
    /* What is sent is a batch already, and the flusher would hold it for another millisecond. */
    bk_nats.natsOptions_SetSendAsap(options, true);
    bk_nats.natsOptions_UseGlobalMessageDelivery(options, true);
    bk_nats.natsOptions_SetErrorHandler(options, on_error, channel->uplink);
    return options;
}

static bool connect_to(struct bk_channel *channel, const char *url, struct fault *fault)
{
    struct bk_greeting greeting;
    if (!bk_greeting_fetch(url, CONNECT_MS, &greeting, fault))
        return false;
    natsOptions *options = make_options(channel, url);
    natsConnection *nc = NULL;
    natsStatus status = bk_nats.natsConnection_Connect(&nc, options);
    bk_nats.natsOptions_Destroy(options);
    if (status == NATS_CONNECTION_AUTH_FAILED)
        return fault_set(fault, FAULT_FORBIDDEN,
                         "refuses the login; set cluster.credentials to user:password, or a token");
    if (status != NATS_OK)
        return fault_set(fault, FAULT_UNAVAILABLE, "cannot be reached: %s",
                         bk_nats.natsStatus_GetText(status));
    bk_nats.natsConnection_JetStream(&channel->js, nc, &(jsOptions){ .Wait = channel->wait_ms });
    mem_checked(channel->js);
    uv_mutex_lock(&channel->lock);
    channel->nc = nc;
    uv_mutex_unlock(&channel->lock);

    struct bk_cluster_status *shown = bk_uplink_lock(channel->uplink);
    bytes_copy_text(shown->server_version, sizeof shown->server_version,
                    bytes_str(greeting.version));
    bk_uplink_unlock(channel->uplink);
    return true;
}

bool bk_channel_connect(struct bk_channel *channel, struct fault *fault)
{
    bk_channel_close(channel);
    const char *next = channel->uplink->config->cluster.url;
    bool may_help = false;
    do {
        char *url = bytes_dup(bytes_of(next, strcspn(next, ",")));
        struct fault refusal;
        /* A server that is only away is the one to wait for, and so the one to speak of. */
        if (!connect_to(channel, url, &refusal) && !may_help) {
            fault_format(fault, refusal.code, "NATS at %s %s", url, refusal.message);
            may_help = refusal.code != FAULT_FORBIDDEN;
        }
        next += strlen(url);
        free(url);
    } while (!channel->nc && *next++ && !channel->uplink->stopping);
    return channel->nc != NULL;
}

void bk_channel_close(struct bk_channel *channel)
{
    uv_mutex_lock(&channel->lock);
    bk_nats.jsCtx_Destroy(channel->js);
    bk_nats.natsConnection_Destroy(channel->nc);
    channel->js = NULL;
    channel->nc = NULL;
    uv_mutex_unlock(&channel->lock);
}

void bk_channel_interrupt(struct bk_channel *channel)
{
    uv_mutex_lock(&channel->lock);
    if (channel->nc)
        bk_nats.natsConnection_Close(channel->nc);
    uv_mutex_unlock(&channel->lock);
}

static void on_subscription_over(void *context)
{
    struct bk_uplink *uplink = context;
    uplink->subscriptions--;
}

natsStatus bk_channel_subscribe(struct bk_channel *channel, const char *subject,
                                natsMsgHandler handler, void *context, natsSubscription **out)
{
    natsStatus status =
        bk_nats.natsConnection_Subscribe(out, channel->nc, subject, handler, context);
    if (status == NATS_OK)
        status =
            bk_nats.natsSubscription_SetOnCompleteCB(*out, on_subscription_over, channel->uplink);
    if (status == NATS_OK)
        channel->uplink->subscriptions++;
    return status;
}

const char *bk_channel_inbox(char out[BK_SUBJECT_SIZE])
{
    (void)snprintf(out, BK_SUBJECT_SIZE, "_INBOX.%016" PRIx64, random_u64());
    return out;
}

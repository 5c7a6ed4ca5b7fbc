#include "brokerd/bridge/trial.h"

#include <stdlib.h>

#include "brokerd/core/core.h"
#include "brokerd/net/dial.h"
#include "proto-ipc/model/base/model.h"

enum { TIMEOUT_MS = 12000, PORTABLE_CLIENT_ID_LEN = 23 };

#define CLIENT_ID_SUFFIX "-test"

struct trial {
    struct list_node in_trials;
    struct list *trials;
    struct bk_broker *broker;
    const struct bridge_configs *configs;
    SSL_CTX *tls;
    char *client_id;
    struct bk_attempt attempt;
    struct bk_conn *dialling;
    struct bk_stream *stream;
    struct bk_task deadline;
    bk_trial_fn *done;
    void *context;
};

static void finish(struct trial *trial, struct bk_trial_result result)
{
    struct bk_stream *stream = trial->stream;
    trial->stream = NULL;
    if (stream)
        bk_stream_close(stream, REASON_SHUTDOWN, 0, NULL);
    if (trial->dialling)
        bk_conn_close(trial->dialling);
    result.client_id = trial->client_id;
    trial->done(trial->context, &result);
    bk_core_cancel(trial->broker->core, &trial->deadline);
    list_remove(trial->trials, &trial->in_trials);
    model_unref(trial->configs);
    SSL_CTX_free(trial->tls);
    free(trial->client_id);
    free(trial);
}

static void on_packet(void *context, const struct mqtt_frame *frame)
{
    struct trial *trial = context;
    struct mqtt_connack connack;
    if (!bk_connect_read_connack(trial->stream, frame, &trial->attempt, &connack))
        return;
    const struct mqtt_properties *p = &connack.properties;
    bk_connect_send_disconnect(trial->stream, true);
    finish(trial, (struct bk_trial_result){
                      .accepted = true,
                      .max_qos = (uint8_t)mqtt_number(p, MQTT_PROP_MAXIMUM_QOS, 2),
                      .retains = mqtt_number(p, MQTT_PROP_RETAIN_AVAILABLE, 1),
                      .session_expiry_s =
                          mqtt_number(p, MQTT_PROP_SESSION_EXPIRY, BK_CONNECT_SESSION_EXPIRY_S) });
}

static void dial(struct trial *trial);

static void on_closed(void *context, enum reason why, const char *detail)
{
    struct trial *trial = context;
    char cause[BK_CONNECT_TEXT_MAX];
    if (!trial->stream)
        return; /* finish() is at work */
    trial->stream = NULL;
    if (bk_connect_concede(&trial->attempt, why)) {
        dial(trial);
        return;
    }
    bk_connect_explain(trial->configs->items, &trial->attempt, why, detail, cause);
    finish(trial, (struct bk_trial_result){ .error = cause });
}

static void *on_connected(void *context, struct bk_conn *conn)
{
    /* The others are called only once the peer has accepted the stream. */
    static const struct bk_stream_handler handler = { .packet = on_packet, .closed = on_closed };
    struct trial *trial = context;
    trial->dialling = NULL;
    trial->stream =
        bk_stream_open(trial->broker->core, conn, trial->attempt.version, &handler, trial);
    bk_connect_send(trial->stream, trial->configs->items, &trial->attempt, trial->client_id, "");
    return trial->stream;
}

static void on_dial_failed(void *context, const char *cause)
{
    struct trial *trial = context;
    char explained[BK_CONNECT_TEXT_MAX];
    trial->dialling = NULL;
    bk_connect_explain(trial->configs->items, &trial->attempt, REASON_BRIDGE_DOWN, cause,
                       explained);
    finish(trial, (struct bk_trial_result){ .error = explained });
}

static void dial(struct trial *trial)
{
    static const struct bk_dial_handler handler = { on_connected, on_dial_failed,
                                                    &bk_stream_conn_handler };
    const struct bridge_config *config = trial->configs->items;
    struct bk_dial_target target = { config->host, config->port, trial->tls };
    trial->attempt.refusal = 0;
    trial->dialling = bk_net_dial(trial->broker->net, &target, &handler, trial);
}

static void on_deadline(struct bk_task *task)
{
    finish(CONTAINER_OF(task, struct trial, deadline),
           (struct bk_trial_result){ .error = "peer did not answer in time" });
}

static char *make_client_id(const struct bk_broker *broker, const struct bridge_config *config)
{
    char *own = bk_connect_client_id(broker, config);
    int room =
        (*config->client_id ? UINT16_MAX : PORTABLE_CLIENT_ID_LEN) - (int)strlen(CLIENT_ID_SUFFIX);
    char *id = mem_printf("%.*s" CLIENT_ID_SUFFIX, room, own);
    free(own);
    return id;
}

void bk_trial_start(struct bk_broker *broker, struct list *trials,
                    const struct bridge_configs *configs, SSL_CTX *tls, bk_trial_fn *done,
                    void *context)
{
    struct trial *trial = mem_alloc(sizeof *trial);
    *trial = (struct trial){ .trials = trials,
                             .broker = broker,
                             .configs = model_ref(configs),
                             .tls = tls,
                             .client_id = make_client_id(broker, configs->items),
                             .attempt.version = (uint8_t)configs->items->protocol_version,
                             .deadline.run = on_deadline,
                             .done = done,
                             .context = context };
    list_append(trials, &trial->in_trials);
    bk_core_defer(broker->core, &trial->deadline, bk_core_now_ms(broker->core) + TIMEOUT_MS);
    dial(trial);
}

void bk_trial_end_all(struct list *trials)
{
    LIST_EACH (node, trials)
        finish(CONTAINER_OF(node, struct trial, in_trials),
               (struct bk_trial_result){ .error = "the broker is stopping" });
}

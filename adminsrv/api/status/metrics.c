/* The figures of GET stats in Prometheus's text format. One that is unknown is left out. */
#include "adminsrv/api/status/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/db/presence.h"
#include "adminsrv/monitor/figures.h"
#include "adminsrv/monitor/monitor.h"
#include "adminsrv/monitor/problems.h"
#include "adminsrv/monitor/usage.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

/* A name that ends in _total is a counter's. */
struct metric {
    const char *name;
    const char *pointer; /* into the stats */
    const char *help;
    const char *label; /* set where the figure is an object, with a sample for each key */
};

static const struct metric metrics[] = {
    { "up", "/broker/up", "Whether brokerd answers.", NULL },
    { "uptime_seconds", "/broker/uptimeSeconds", "Time since brokerd started.", NULL },
    { "resident_memory_bytes", "/broker/memoryBytes", "Resident size of brokerd.", NULL },
    { "cpu_seconds_total", "/broker/cpuSeconds", "CPU time used by brokerd.", NULL },
    { "io_threads", "/broker/ioThreads", "Threads that own clients' sockets.", NULL },
    { "clients_connected", "/clients/connected", "Connected clients.", NULL },
    { "clients_offline", "/clients/offline", "Sessions without a connection.", NULL },
    { "connections_accepted_total", "/connections/accepted", "Logins let in.", NULL },
    { "connections_refused_total", "/connections/refused", "Connections refused.", NULL },
    { "subscriptions", "/subscriptions", "Subscriptions.", NULL },
    { "retained_messages", "/retained", "Retained messages.", NULL },
    { "retained_bytes", "/retainedBytes", "Size of the retained messages.", NULL },
    { "delayed_messages", "/delayed", "Delayed messages that are waiting.", NULL },
    { "queued_messages", "/queued/messages", "Messages in the sessions' queues.", NULL },
    { "queued_bytes", "/queued/bytes", "Size of the queued messages.", NULL },
    { "messages_received_total", "/messages/received", "Messages published to the broker.", NULL },
    { "messages_sent_total", "/messages/sent", "Messages sent to clients.", NULL },
    { "messages_dropped_total", "/messages/dropped", "Messages lost or refused.", NULL },
    { "drops_total", "/drops", "Messages lost or refused, by reason.", "reason" },
    { "received_bytes_total", "/bytes/received", "MQTT bytes received.", NULL },
    { "sent_bytes_total", "/bytes/sent", "MQTT bytes sent.", NULL },
    { "rule_actions_total", "/rules", "How often rules acted.", "action" },
    { "store_failing", "/store/failing", "Whether broker.db cannot be written.", NULL },
    { "history_bytes", "/history/bytes", "Size of the history's files.", NULL },
    { "history_stored_total", "/history/stored", "Messages written to the history.", NULL },
    { "history_dropped_total", "/history/dropped", "Messages that the history lost.", NULL },
    { "history_queued_messages", "/history/queued", "Messages waiting for the history.", NULL },
    { "history_failing", "/history/failing", "Whether the history cannot be written.", NULL },
    { "users", "/users", "Built-in MQTT users.", NULL },
    { "disk_free_bytes", "/machine/disk/freeBytes", "Room for the data directory.", NULL },
};

/* Pointers are into each of the stats' bridges. */
static const struct metric bridge_metrics[] = {
    { "bridge_up", "/up", "Whether an enabled bridge is connected, and not stalled.", NULL },
    { "bridge_sent_total", "/counters/sent", "Messages sent to the peer.", NULL },
    { "bridge_received_total", "/counters/received", "Messages received from the peer.", NULL },
    { "bridge_dropped_total", "/counters/dropped", "Messages that the bridge lost.", NULL },
    { "bridge_connects_total", "/counters/connects", "Connections made to the peer.", NULL },
    { "bridge_queued_messages", "/counters/queued", "Messages waiting for the peer.", NULL },
};

static const struct metric sink_metrics[] = {
    { "sink_up", "/up", "Whether an enabled sink is free of errors.", NULL },
    { "sink_matched_total", "/counters/matched", "Messages that matched its FROM.", NULL },
    { "sink_filtered_total", "/counters/filtered", "Messages that its WHERE left out.", NULL },
    { "sink_sent_total", "/counters/sent", "Rows that the target took.", NULL },
    { "sink_duplicates_total", "/counters/duplicates", "Rows that the table had already.", NULL },
    { "sink_rejected_total", "/counters/rejected", "How often a message was set aside.", NULL },
    { "sink_dropped_total", "/counters/dropped", "Messages that the sink lost.", NULL },
    { "sink_queued_messages", "/counters/queued", "Messages waiting for the target.", NULL },
    { "sink_set_aside_messages", "/counters/setAside", "Messages that are set aside.", NULL },
};

static void put_head(struct buf *out, const char *name, const char *help)
{
    buf_printf(out, "# HELP elxmqtt_%s %s\n# TYPE elxmqtt_%s %s\n", name, help, name,
               strstr(name, "_total") ? "counter" : "gauge");
}

static void put_sample(struct buf *out, const char *name, const char *label, const char *text,
                       double value)
{
    buf_printf(out, "elxmqtt_%s", name);
    if (label) {
        buf_printf(out, "{%s=\"", label);
        for (; *text; text++)
            buf_printf(out, "%s%c", strchr("\\\"\n", *text) ? "\\" : "",
                       *text == '\n' ? 'n' : *text);
        buf_printf(out, "\"}");
    }
    buf_printf(out, " %.15g\n", value);
}

static void put_metric(struct buf *out, const struct metric *metric, struct json_object *figure)
{
    put_head(out, metric->name, metric->help);
    if (!metric->label) {
        put_sample(out, metric->name, NULL, NULL, json_object_get_double(figure));
        return;
    }
    json_object_object_foreach (figure, key, value)
        put_sample(out, metric->name, metric->label, key, json_object_get_double(value));
}

static void put_known(struct buf *out, struct json_object *root, const struct metric *table,
                      size_t table_len)
{
    for (size_t i = 0; i < table_len; i++) {
        struct json_object *figure = adm_figure(root, table[i].pointer);
        if (figure)
            put_metric(out, &table[i], figure);
    }
}

/* items are the stats' bridges or sinks. One that runs here is up unless it is in the state `down`.
 */
static void put_each(struct buf *out, struct json_object *items, const char *label,
                     const char *down, const struct metric *table, size_t table_len)
{
    size_t count = items ? json_object_array_length(items) : 0;
    for (size_t i = 0; i < count; i++) {
        struct json_object *item = json_object_array_get_idx(items, i);
        struct bytes state = jsonx_bytes(jsonx_get(item, "state"));
        if (!bytes_equal(state, BYTES("disabled")) && !bytes_equal(state, BYTES("standby")))
            jsonx_set_bool(item, "up", !bytes_equal(state, bytes_str(down)));
    }
    for (size_t m = 0; count && m < table_len; m++) {
        put_head(out, table[m].name, table[m].help);
        for (size_t i = 0; i < count; i++) {
            struct json_object *item = json_object_array_get_idx(items, i);
            struct json_object *figure = adm_figure(item, table[m].pointer);
            if (figure)
                put_sample(out, table[m].name, label,
                           json_object_get_string(jsonx_get(item, "name")),
                           json_object_get_double(figure));
        }
    }
}

/* Pointers are into each item of one of the lists of GET usage. */
static const struct {
    const char *list;
    struct metric metric;
} usage_metrics[] = {
    { "totals", { "usage", "/used", "How much of a total is taken.", "total" } },
    { "totals", { "usage_limit", "/limit", "The limit of a total, or 0 for none.", "total" } },
    { "backlogs", { "backlog_messages", "/messages", "Waiting in the longest queues.", "client" } },
    { "backlogs", { "backlog_bytes", "/bytes", "Size of the longest queues.", "client" } },
    { "backlogs",
      { "backlog_oldest_age_seconds", "/oldestAgeSeconds", "Age of their oldest.", "client" } },
    { "owners", { "owner_queued_bytes", "/queuedBytes", "Queued, by large owner.", "owner" } },
    { "owners",
      { "owner_retained_bytes", "/retainedBytes", "Retained, by large owner.", "owner" } },
    { "owners",
      { "owner_session_bytes", "/sessionBytes", "In sessions, by large owner.", "owner" } },
    { "owners",
      { "owner_offline_sessions", "/offlineSessions", "Offline, by large owner.", "owner" } },
    { "losses",
      { "lost_messages", "/messages", "Acknowledged and lost, until that is cleared.", "client" } },
};

/* Released with free(). */
static char *label_of(struct json_object *item)
{
    if (jsonx_get(item, "kind"))
        return adm_usage_name(item);
    if (jsonx_get(item, "source"))
        return mem_printf("%s:%s", json_object_get_string(jsonx_get(item, "source")),
                          json_object_get_string(jsonx_get(item, "username")));
    return mem_strdup(json_object_get_string(jsonx_get(item, "name")));
}

static void put_usage(struct buf *out, struct json_object *usage)
{
    static const struct metric figures[] = {
        { "memory_limit_bytes", "/maxMemoryBytes", "The memory budget, or 0 for none.", NULL },
        { "queued_on_disk_bytes", "/queuedOnDiskBytes", "Of the queues, on disk only.", NULL },
    };
    for (size_t i = 0; usage && i < ARRAY_LEN(figures); i++)
        put_metric(out, &figures[i], adm_figure(usage, figures[i].pointer));
    for (size_t m = 0; usage && m < ARRAY_LEN(usage_metrics); m++) {
        const struct metric *metric = &usage_metrics[m].metric;
        struct json_object *list = jsonx_get(usage, usage_metrics[m].list);
        for (size_t i = 0; i < json_object_array_length(list); i++) {
            struct json_object *item = json_object_array_get_idx(list, i);
            char *label = label_of(item);
            if (i == 0)
                put_head(out, metric->name, metric->help);
            put_sample(out, metric->name, metric->label, label,
                       json_object_get_double(adm_figure(item, metric->pointer)));
            free(label);
        }
    }
}

/* Pointers are into what summarize_cluster() makes. Only those named node_ can be summed over
 * the nodes. */
static const struct metric cluster_metrics[] = {
    { "node_serving", "/serving", "Whether this node takes clients.", NULL },
    { "node_draining", "/draining", "Whether this node is being drained.", NULL },
    { "node_leading", "/leading", "Whether bridges and sinks run on this node.", NULL },
    { "node_clients", "/clients", "Clients that are connected to this node.", NULL },
    { "node_lag_batches", "/lag", "Batches of the log that this node has yet to apply.", NULL },
    { "node_unconfirmed_bytes", "/unconfirmedBytes", "Its changes that the log lacks.", NULL },
    { "node_waiting_seconds", "/waitingSeconds", "Age of the oldest of those.", NULL },
    { "nats_connected", "/nats/connected", "Whether this node is connected to NATS.", NULL },
    { "nats_replicas", "/nats/replicas", "NATS servers that should hold the log.", NULL },
    { "nats_current_replicas", "/nats/currentReplicas", "Those that are up to date.", NULL },
    { "cluster_log_bytes", "/nats/logBytes", "Size of the log in NATS.", NULL },
    { "cluster_nodes", "/states", "Nodes as this one sees them, by state.", "state" },
};

static bool has_text(struct json_object *object, const char *key, const char *text)
{
    return bytes_equal(jsonx_bytes(jsonx_get(object, key)), bytes_str(text));
}

static void summarize_cluster(struct json_object *cluster)
{
    static const char *const states[] = { "serving", "draining", "lagging", "lost", "left" };
    struct json_object *counts = jsonx_set(cluster, "states", json_object_new_object());
    for (size_t i = 0; i < ARRAY_LEN(states); i++)
        jsonx_set_int(counts, states[i], 0);
    jsonx_set_bool(cluster, "serving", has_text(cluster, "state", "serving"));
    jsonx_set_bool(cluster, "draining", has_text(cluster, "state", "draining"));
    jsonx_set_bool(cluster, "leading",
                   json_object_equal(jsonx_get(cluster, "leader"), jsonx_get(cluster, "node")));
    jsonx_set_real(cluster, "waitingSeconds",
                   json_object_get_double(jsonx_get(cluster, "waitingMs")) / 1000);
    struct json_object *nodes = jsonx_get(cluster, "nodes");
    for (size_t i = 0; i < json_object_array_length(nodes); i++) {
        struct json_object *node = json_object_array_get_idx(nodes, i);
        json_object_int_inc(jsonx_get(counts, json_object_get_string(jsonx_get(node, "state"))), 1);
        if (json_object_get_boolean(jsonx_get(node, "self"))) {
            jsonx_set(cluster, "clients", json_object_get(jsonx_get(node, "clients")));
            jsonx_set(cluster, "lag", json_object_get(jsonx_get(node, "lag")));
        }
    }
}

static void put_presence(struct buf *out, struct adm_db *db)
{
    int64_t online = 0;
    int64_t offline = 0;
    if (!adm_presence_count(db, &online, &offline))
        return;
    put_head(out, "devices", "Devices that have been seen, with or without a session.");
    put_sample(out, "devices", "state", "online", (double)online);
    put_sample(out, "devices", "state", "offline", (double)offline);
}

static void put_certificate(struct buf *out, struct json_object *certificate)
{
    static const char name[] = "certificate_expiry_timestamp_seconds";
    struct fault ignored;
    int64_t expiry_ms = 0;
    if (!certificate || !jsonx_read_time(certificate, "notAfter", &expiry_ms, &ignored))
        return;
    put_head(out, name, "When the TLS certificate expires.");
    put_sample(out, name, NULL, NULL, (double)expiry_ms / 1000);
}

static void put_attention(struct buf *out, struct json_object *attention)
{
    put_head(out, "problems", "Problems that need attention, by kind.");
    for (enum adm_problem_kind kind = 0; kind < ADM_PROBLEM_KIND_COUNT; kind++) {
        int count = 0;
        for (size_t i = 0; i < json_object_array_length(attention); i++) {
            struct json_object *name = jsonx_get(json_object_array_get_idx(attention, i), "kind");
            count += strcmp(json_object_get_string(name), adm_problem_name(kind)) == 0;
        }
        put_sample(out, "problems", "kind", adm_problem_name(kind), count);
    }
}

static bool metrics_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    (void)fault;
    struct json_object *stats = adm_monitor_stats(request->app->monitor);
    struct buf out = { 0 };
    put_head(&out, "build_info", "The version of elxmqttbroker.");
    put_sample(&out, "build_info", "version", ELX_VERSION, 1);
    put_known(&out, stats, metrics, ARRAY_LEN(metrics));
    struct json_object *cluster = jsonx_get(stats, "cluster");
    if (cluster)
        summarize_cluster(cluster);
    put_known(&out, cluster, cluster_metrics, ARRAY_LEN(cluster_metrics));
    put_each(&out, jsonx_get(stats, "bridges"), "bridge", "connecting", bridge_metrics,
             ARRAY_LEN(bridge_metrics));
    put_each(&out, jsonx_get(stats, "sinks"), "sink", "failing", sink_metrics,
             ARRAY_LEN(sink_metrics));
    struct json_object *usage = adm_usage_fetch(request->app);
    put_usage(&out, usage);
    json_object_put(usage);
    put_presence(&out, request->app->db);
    put_certificate(&out, jsonx_get(stats, "certificate"));
    put_attention(&out, jsonx_get(stats, "attention"));
    json_object_put(stats);
    reply->text = (char *)out.ptr;
    reply->content_type = "text/plain; version=0.0.4; charset=utf-8";
    return true;
}

const struct adm_route adm_metrics_routes[] = {
    { "GET", "/metrics", ADM_ROLE_METRICS, ADM_BODY_NONE, metrics_get },
    { 0 },
};

#include "adminsrv/monitor/figures.h"

#include <openssl/pem.h>

#include "adminsrv/base/app.h"
#include "adminsrv/state/state.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "common/tls/tls.h"

enum { TIMEOUT_MS = 3000, DOUBTFUL_TIMEOUT_MS = 250, DAY_MS = 24 * 60 * 60 * 1000 };

struct json_object *adm_figure(struct json_object *stats, const char *pointer)
{
    struct json_object *value = NULL;
    return stats && json_pointer_get(stats, pointer, &value) == 0 ? value : NULL;
}

static struct json_object *ask(struct adm_app *app, const char *command)
{
    struct fault ignored; /* a failure shows as broker.up being false */
    /* A brokerd that hangs must not delay every sample; one that has just started answers. */
    int timeout_ms = adm_state_broker_up(app->state) ? TIMEOUT_MS : DOUBTFUL_TIMEOUT_MS;
    return adm_state_call(app->state, command, NULL, timeout_ms, &ignored);
}

static struct json_object *take_array(struct json_object *object, const char *key)
{
    struct json_object *array = jsonx_get(object, key);
    return array ? json_object_get(array) : json_object_new_array();
}

static void add_listener(struct json_object *listeners, const struct listen_address *address,
                         bool listening)
{
    if (!listen_address_on(address))
        return;
    struct json_object *listener = json_object_new_object();
    jsonx_set_text(listener, "name", address->key);
    jsonx_set_text(listener, "address", address->text);
    jsonx_set_text(listener, "state", listening ? "listening" : "waiting");
    json_object_array_add(listeners, listener);
}

static void set_subject(struct json_object *certificate, const char *path)
{
    BIO *file = BIO_new_file(path, "r");
    X509 *leaf = file ? PEM_read_bio_X509(file, NULL, NULL, NULL) : NULL;
    BIO *text = BIO_new(BIO_s_mem());
    if (leaf)
        X509_NAME_print_ex(text, X509_get_subject_name(leaf), 0,
                           XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
    char *subject = NULL;
    long len = BIO_get_mem_data(text, &subject);
    jsonx_set_bytes(certificate, "subject", bytes_of(subject, (size_t)len));
    BIO_free(text);
    X509_free(leaf);
    BIO_free(file);
}

/* brokerd's date is preferred to the file's, as it keeps the old certificate when the files have
 * gone wrong. */
static struct json_object *certificate_of(const struct config *config, struct json_object *in_use)
{
    struct fault ignored;
    int64_t expiry_ms = 0;
    if (in_use)
        jsonx_read_time(in_use, "notAfter", &expiry_ms, &ignored);
    else if (!config_uses_tls(config) ||
             !tls_file_expiry_ms(config->tls.cert, &expiry_ms, &ignored))
        return NULL;
    int64_t left_ms = expiry_ms - clock_utc_ms();
    struct json_object *certificate = json_object_new_object();
    set_subject(certificate, config->tls.cert);
    jsonx_set_time(certificate, "notAfter", expiry_ms);
    jsonx_set_int(certificate, "daysLeft", left_ms / DAY_MS - (left_ms < 0));
    jsonx_set_bool(certificate, "selfSigned", config->tls.self_signed);
    return certificate;
}

struct json_object *adm_figures_gather(struct adm_app *app)
{
    static const char *const from_broker[] = {
        "clients", "connections", "subscriptions", "retained", "retainedBytes",
        "delayed", "queued",      "messages",      "bytes",    "drops",
        "rules",   "store",       "history",
    };
    struct json_object *counted = ask(app, "stats");
    struct json_object *network = counted ? ask(app, "listeners") : NULL;
    struct json_object *bridges = counted ? ask(app, "bridges.status") : NULL;
    struct json_object *sinks = counted ? ask(app, "sinks.status") : NULL;

    struct json_object *stats = json_object_new_object();
    if (config_in_cluster(app->config))
        jsonx_set(stats, "cluster", ask(app, "cluster.status"));
    jsonx_set_text(stats, "version", ELX_VERSION);
    jsonx_set_time(stats, "time", clock_utc_ms());
    struct json_object *broker = jsonx_set(stats, "broker", json_object_new_object());
    jsonx_set_bool(broker, "up", counted != NULL);
    if (jsonx_get(counted, "broker"))
        jsonx_merge(broker, jsonx_get(counted, "broker"));
    for (size_t i = 0; i < ARRAY_LEN(from_broker); i++)
        jsonx_set(stats, from_broker[i], json_object_get(jsonx_get(counted, from_broker[i])));
    jsonx_set(stats, "bridges", bridges ? take_array(bridges, "items") : NULL);
    jsonx_set(stats, "bridgeLoop", json_object_get(jsonx_get(bridges, "loop")));
    jsonx_set(stats, "sinks", sinks ? take_array(sinks, "items") : NULL);

    struct json_object *listeners = jsonx_set(stats, "listeners", take_array(network, "listeners"));
    add_listener(listeners, &app->config->web.addr, app->web_listening);
    add_listener(listeners, &app->config->web.tls_addr, true);
    jsonx_set(stats, "certificate", certificate_of(app->config, jsonx_get(network, "certificate")));
    jsonx_set_int(stats, "users", (int64_t)adm_state_user_count(app->state));
    adm_state_describe_auth(app->state, stats);

    json_object_put(sinks);
    json_object_put(bridges);
    json_object_put(network);
    json_object_put(counted);
    return stats;
}

static struct json_object *usage_of(int64_t total, int64_t used, int64_t available)
{
    if (total <= 0 || used < 0 || available < 0)
        return NULL;
    struct json_object *usage = json_object_new_object();
    jsonx_set_int(usage, "totalBytes", total);
    jsonx_set_int(usage, "usedBytes", used);
    jsonx_set_int(usage, "freeBytes", available);
    /* As df does, leave out the part of a disk that is kept for root. */
    jsonx_set_real(usage, "percent", 100.0 * (double)used / (double)(used + available));
    return usage;
}

struct json_object *adm_figures_machine(struct machine_sampler *sampler, const char *data_dir)
{
    struct machine_figures figures;
    machine_sample(sampler, data_dir, &figures);
    struct json_object *cpu = NULL;
    if (figures.cpu_count > 0) {
        cpu = json_object_new_object();
        jsonx_set(cpu, "percent", NULL);
        if (figures.cpu_percent >= 0)
            jsonx_set_real(cpu, "percent", figures.cpu_percent);
        jsonx_set_int(cpu, "cores", figures.cpu_count);
    }
    struct json_object *machine = json_object_new_object();
    jsonx_set(machine, "cpu", cpu);
    jsonx_set(machine, "memory",
              usage_of(figures.memory_total_bytes, figures.memory_used_bytes,
                       figures.memory_total_bytes - figures.memory_used_bytes));
    jsonx_set(machine, "disk",
              usage_of(figures.disk_total_bytes, figures.disk_used_bytes, figures.disk_free_bytes));
    return machine;
}

struct json_object *adm_figures_rates(struct adm_rate_meter *meter, struct json_object *stats,
                                      int64_t now_ms)
{
    static const char *const counters[ADM_RATE_COUNT][2] = {
        { "messagesReceived", "/messages/received" },
        { "messagesSent", "/messages/sent" },
        { "messagesDropped", "/messages/dropped" },
        { "bytesReceived", "/bytes/received" },
        { "bytesSent", "/bytes/sent" },
    };
    struct adm_rate_meter before = *meter;
    *meter = (struct adm_rate_meter){
        .read_ms = adm_figure(stats, "/messages") ? now_ms : 0,
        .uptime_s = json_object_get_int64(adm_figure(stats, "/broker/uptimeSeconds")),
    };
    bool known =
        before.read_ms && meter->read_ms > before.read_ms && meter->uptime_s >= before.uptime_s;
    for (size_t i = 0; i < ADM_RATE_COUNT; i++) {
        meter->counters[i] = json_object_get_int64(adm_figure(stats, counters[i][1]));
        known = known && meter->counters[i] >= before.counters[i];
    }
    if (!known)
        return NULL;
    struct json_object *rates = json_object_new_object();
    for (size_t i = 0; i < ADM_RATE_COUNT; i++)
        jsonx_set_real(rates, counters[i][0],
                       (double)(meter->counters[i] - before.counters[i]) * 1000 /
                           (double)(now_ms - before.read_ms));
    return rates;
}

struct json_object *adm_figures_mean_rates(struct adm_rate_window *window,
                                           struct json_object *stats, int64_t now_ms)
{
    struct adm_rate_meter oldest = window->readings[0];
    struct adm_rate_meter latest = window->readings[window->count ? window->count - 1 : 0];
    struct json_object *since_latest = adm_figures_rates(&latest, stats, now_ms);
    bool same_run = since_latest != NULL;
    json_object_put(since_latest);
    if (!same_run)
        window->count = 0;
    if (window->count == ADM_RATE_READINGS)
        memmove(window->readings, window->readings + 1, --window->count * sizeof latest);
    window->readings[window->count++] = latest;
    return same_run ? adm_figures_rates(&oldest, stats, now_ms) : NULL;
}

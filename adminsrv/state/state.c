#include "adminsrv/state/state.h"

#include <stdlib.h>

#include "adminsrv/base/ticker.h"
#include "adminsrv/state/file.h"
#include "adminsrv/state/internal.h"
#include "adminsrv/state/transaction.h"
#include "adminsrv/state/watcher.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/text/log.h"
#include "proto-ipc/model/settings.h"

/* brokerd answers within twice the longest time-out that a source may have. */
enum { AUTH_TEST_TIMEOUT_MS = 65000 };
enum { HELLO_TIMEOUT_MS = 5000 };

static bool start(struct adm_state *state, const struct config *config, struct fault *fault)
{
    state->client = ipc_client_open(config->sockets.ipc, fault);
    if (!state->client || !adm_file_open(state, fault))
        return false;
    /* In a cluster that falls to the watcher, once the node serves. */
    if (!state->in_cluster && !adm_transaction_record_config(state, config->mqtt_auth, fault)) {
        if (fault->code != FAULT_UNAVAILABLE)
            return fault_within(fault, "%s: ", config->path);
        /* As on a full disk. brokerd runs that source all the same, and the watcher tries again. */
        log_warn("cannot record mqttAuth of config.json: %s", fault->message);
    }
    state->watcher = adm_watcher_start(state);
    return true;
}

struct adm_state *adm_state_open(const struct config *config, struct fault *fault)
{
    struct adm_state *state = mem_zalloc(sizeof *state);
    state->in_cluster = config_in_cluster(config);
    state->administers = !state->in_cluster;
    state->path = (state->in_cluster ? document_agreed_path : document_path)(config->data_dir);
    uv_mutex_init(&state->proposing);
    uv_mutex_init(&state->key_lock);
    uv_mutex_init(&state->changing);
    uv_mutex_init(&state->reading);
    document_init(&state->document);
    if (start(state, config, fault))
        return state;
    adm_state_close(state);
    return NULL;
}

void adm_state_close(struct adm_state *state)
{
    if (!state)
        return;
    if (state->watcher)
        adm_ticker_stop(state->watcher);
    ipc_client_close(state->client);
    document_deinit(&state->document);
    uv_mutex_destroy(&state->reading);
    uv_mutex_destroy(&state->changing);
    uv_mutex_destroy(&state->proposing);
    uv_mutex_destroy(&state->key_lock);
    free(state->path);
    free(state);
}

const struct document *adm_state_lock(struct adm_state *state)
{
    uv_mutex_lock(&state->reading);
    return &state->document;
}

void adm_state_unlock(struct adm_state *state)
{
    uv_mutex_unlock(&state->reading);
}

const void *adm_state_section(struct adm_state *state, enum section section)
{
    const void *model = model_ref(adm_state_lock(state)->sections[section]);
    adm_state_unlock(state);
    return model;
}

struct json_object *adm_state_section_json(struct adm_state *state, enum section section)
{
    const void *model = adm_state_section(state, section);
    struct json_object *json = section_write_stored(section, model);
    model_unref(model);
    return json;
}

bool adm_state_find_token(struct adm_state *state, struct bytes secret,
                          struct adm_token_grant *grant)
{
    const struct tokens *tokens = adm_state_section(state, SECTION_TOKENS);
    const struct token *token = tokens_find(tokens, secret);
    bool found = token && (!token->expires_utc_ms || clock_utc_ms() < token->expires_utc_ms);
    if (found) {
        bytes_copy_text(grant->name, sizeof grant->name, bytes_str(token->name));
        grant->role = token->role;
    }
    model_unref(tokens);
    return found;
}

const struct smtp_settings *adm_state_smtp(struct adm_state *state)
{
    return adm_state_section(state, SECTION_SMTP);
}

const struct alert_settings *adm_state_alerts(struct adm_state *state)
{
    return adm_state_section(state, SECTION_ALERTS);
}

unsigned adm_state_connect_timeout_s(struct adm_state *state)
{
    const struct broker_settings *settings = adm_state_section(state, SECTION_BROKER);
    unsigned seconds = (unsigned)settings->connect_timeout_s;
    model_unref(settings);
    return seconds;
}

void adm_state_describe_auth(struct adm_state *state, struct json_object *stats)
{
    const struct auth_section *auth = adm_state_lock(state)->sections[SECTION_AUTH];
    jsonx_set_text(stats, "authBackend", auth_backend_name(auth->config->backend));
    struct json_object *names = jsonx_set(stats, "authSources", json_object_new_array());
    const struct auth_config *source = NULL;
    for (size_t i = 0; (source = auth_config_source(auth->config, i)); i++)
        json_object_array_add(names, json_object_new_string(auth_backend_name(source->backend)));
    adm_state_unlock(state);
}

size_t adm_state_user_count(struct adm_state *state)
{
    size_t count = user_set_count(&adm_state_lock(state)->users);
    adm_state_unlock(state);
    return count;
}

void adm_state_copy(struct adm_state *state, struct buf *out)
{
    struct delta none;
    delta_init(&none);
    uv_mutex_lock(&state->changing);
    delta_print_document(&none, &state->document, out);
    uv_mutex_unlock(&state->changing);
}

unsigned adm_state_outside_changes(struct adm_state *state)
{
    return atomic_load(&state->outside_changes);
}

void adm_state_etag_key(struct adm_state *state, char key[PASSWORD_SECRET_SIZE])
{
    uv_mutex_lock(&state->key_lock);
    memcpy(key, state->etag_key, sizeof state->etag_key);
    uv_mutex_unlock(&state->key_lock);
}

void adm_state_refresh(struct adm_state *state)
{
    if (!state->in_cluster || !adm_file_has_changed(state))
        return;
    struct fault ignored; /* the next change reports it */
    uv_mutex_lock(&state->changing);
    adm_file_follow(state, &ignored);
    uv_mutex_unlock(&state->changing);
}

static bool ask_node(struct adm_state *state, int64_t *unsure_ms, struct fault *fault)
{
    struct json_object *status = adm_state_call(state, "hello", NULL, HELLO_TIMEOUT_MS, fault);
    struct json_object *node = jsonx_get(status, "node");
    const char *obstacle = json_object_get_string(jsonx_get(node, "obstacle"));
    if (!status)
        obstacle = "this node cannot serve: its brokerd does not answer";
    else if (!node)
        obstacle = "brokerd is not a node of a cluster; start it with the same configuration";
    bool serves = !obstacle || fault_set(fault, FAULT_UNAVAILABLE, "%s", obstacle);
    *unsure_ms = json_object_get_int64(jsonx_get(node, "unsureMs"));
    json_object_put(status);
    return serves;
}

bool adm_state_check_serves(struct adm_state *state, struct fault *fault)
{
    enum { PAUSE_MS = 100, LONGEST_WAIT_MS = 25000 }; /* a node that is cut off gives up sooner */
    if (!state->in_cluster)
        return true;
    int64_t began_ms = clock_monotonic_ms();
    for (int64_t waited_ms = 0, unsure_ms; waited_ms < LONGEST_WAIT_MS;
         waited_ms = clock_monotonic_ms() - began_ms) {
        if (!ask_node(state, &unsure_ms, fault))
            return false;
        if (unsure_ms <= waited_ms)
            return true;
        uv_sleep(PAUSE_MS);
    }
    return fault_set(fault, FAULT_UNAVAILABLE, "this node is far behind its cluster");
}

bool adm_state_administers(struct adm_state *state)
{
    return atomic_load(&state->administers);
}

bool adm_state_broker_up(struct adm_state *state)
{
    return atomic_load(&state->broker_up);
}

struct json_object *adm_state_call(struct adm_state *state, const char *command,
                                   struct json_object *args, int timeout_ms, struct fault *fault)
{
    struct json_object *result = NULL;
    ipc_client_call(state->client, command, args, timeout_ms, &result, fault);
    return result;
}

struct json_object *adm_state_test_source(struct adm_state *state, struct json_object *args,
                                          struct fault *fault)
{
    return adm_state_call(state, "auth.test", args, AUTH_TEST_TIMEOUT_MS, fault);
}

bool adm_state_check_source(struct adm_state *state, const struct auth_section *auth,
                            struct fault *fault)
{
    struct json_object *report =
        adm_state_test_source(state, section_write(SECTION_AUTH, auth), fault);
    bool works = json_object_get_boolean(jsonx_get(report, "ok"));
    if (report && !works)
        fault_format(fault, FAULT_INVALID_INPUT,
                     "backend: the source failed its test, so nothing was changed: %.*s",
                     BYTES_ARG(jsonx_bytes(jsonx_get(report, "message"))));
    json_object_put(report);
    return works;
}

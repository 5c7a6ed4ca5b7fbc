/* The order matters. Retained messages are published, so they come before anyone subscribes. The
 * bridges come last, so that what their peers have kept meanwhile finds every session. */
#include "adminsrv/ctl/mosquitto/switch_over.h"

#include <stdlib.h>
#include <uv.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/mosquitto/address.h"
#include "adminsrv/ctl/mosquitto/batch.h"
#include "adminsrv/ctl/mosquitto/handover.h"
#include "adminsrv/ctl/mosquitto/paths.h"
#include "adminsrv/ctl/rest/request.h"
#include "common/base/clock.h"
#include "common/base/mem.h"

#define SESSIONS "import/sessions"

struct mover {
    struct ctl_call *call;
    const struct ctl_database *database;
    struct json_object *report;
    struct json_object *outcome;
    struct json_object *bridges; /* see handover.h */
    struct json_object *passed;  /* its keys are the ids of the sessions that were not taken */
    int64_t now_s;
};

static bool read_database(struct ctl_call *call, const char *path, struct ctl_saved *saved)
{
    if (!ctl_read_file(call, path, &saved->file))
        return false;
    uv_fs_t info;
    if (uv_fs_stat(NULL, &info, path, NULL) == 0)
        saved->saved_utc_ms =
            (int64_t)info.statbuf.st_mtim.tv_sec * 1000 + info.statbuf.st_mtim.tv_nsec / 1000000;
    uv_fs_req_cleanup(&info);
    return ctl_database_parse(buf_bytes(&saved->file), &saved->database, &call->fault) ||
           fault_within(&call->fault, "%s: ", path);
}

static bool find_database(struct ctl_call *call, struct json_object *preview,
                          struct ctl_saved *saved)
{
    if (ctl_given(call, "database"))
        return read_database(call, ctl_text(call->options, "database"), saved);
    if (ctl_given(call, "no-database") || !jsonx_get(preview, "database"))
        return true;
    char *path = ctl_mosquitto_locate(call, ctl_text(preview, "database"));
    bool read = read_database(call, path, saved) ||
                fault_within(&call->fault, "the database (--database or --relocate names another, "
                                           "and --no-database does without): ");
    free(path);
    return read;
}

bool ctl_switch_over_prepare(struct ctl_call *call, struct json_object *preview,
                             struct ctl_saved *saved)
{
    if (!ctl_mosquitto_check_stopped(call, preview) || !find_database(call, preview, saved))
        return false;
    /* From another container or machine, neither its ports nor its process may be in sight. */
    if (saved->file.len && !saved->database.at_shutdown && !ctl_given(call, "killed"))
        return ctl_fail(call, "Mosquitto saved its database while running, so it may still run. "
                              "Stop it; or, if it was killed, add --killed");
    return true;
}

void ctl_saved_deinit(struct ctl_saved *saved)
{
    ctl_database_deinit(&saved->database);
    buf_deinit(&saved->file);
}

static struct json_object *find(struct json_object *object, struct bytes key)
{
    char *text = bytes_dup(key);
    struct json_object *found = jsonx_get(object, text);
    free(text);
    return found;
}

static void pass_over(const struct mover *m, struct bytes client_id)
{
    char *text = bytes_dup(client_id);
    jsonx_set_bool(m->passed, text, true);
    free(text);
}

/* Adds what became of batch to the outcome's counts under name, and returns served. */
static bool finish(const struct mover *m, const char *name, struct ctl_batch *batch, bool served)
{
    served = served && ctl_batch_flush(batch);
    struct json_object *counts = jsonx_get(m->outcome, name);
    if (!counts)
        counts = jsonx_set(m->outcome, name, json_object_new_object());
    jsonx_set_int(counts, "copied", ctl_number(counts, "copied") + (int64_t)batch->copied);
    jsonx_set_int(counts, "kept", ctl_number(counts, "kept") + (int64_t)batch->kept);
    jsonx_set_int(counts, "failed", ctl_number(counts, "failed") + (int64_t)batch->failed);
    return served;
}

/* As the API takes it; NULL if it has expired, or is counted as failed. */
static struct json_object *message_of(const struct mover *m, const struct ctl_saved_delivery *d,
                                      struct ctl_batch *batch)
{
    const struct ctl_saved_message *message = d->message;
    if (!message || message->content.defect) {
        ctl_batch_fail(batch, message ? message->content.topic : d->client_id,
                       message ? message->content.defect : "the database lacks the message");
        return NULL;
    }
    if (message->expires_utc_s && message->expires_utc_s <= m->now_s)
        return NULL;
    struct json_object *json = ctl_retained_to_json(&message->content);
    if (message->expires_utc_s)
        jsonx_set_int(jsonx_get(json, "properties"), "messageExpiryInterval",
                      message->expires_utc_s - m->now_s);
    return json;
}

/* What an earlier run has copied is older than the database. What devices have sent is newer. */
static bool move_retained(const struct mover *m, int64_t saved_utc_ms)
{
    const struct buf *all = &m->database->retained;
    struct json_object *extra = json_object_new_object();
    jsonx_set_bool(extra, "overwrite", ctl_given(m->call, "overwrite"));
    jsonx_set_time(extra, "overwriteBefore", saved_utc_ms);
    struct ctl_batch batch = {
        .call = m->call, .path = "import/retained", .key = "messages", .extra = extra
    };
    bool served = true;
    for (size_t i = 0; served && i < BUF_COUNT(all, struct ctl_saved_delivery); i++) {
        const struct ctl_saved_delivery *d = &BUF_ITEMS(all, struct ctl_saved_delivery)[i];
        struct json_object *json = message_of(m, d, &batch);
        served = !json || ctl_batch_add(&batch, json, ctl_retained_size(&d->message->content));
    }
    served = finish(m, "retained", &batch, served);
    json_object_put(extra);
    return served;
}

/* 0 if it has ended. */
static int64_t time_left_s(const struct mover *m, const struct ctl_saved_client *client)
{
    if (client->expiry_s == UINT32_MAX || client->expires_utc_s <= 0)
        return client->expiry_s;
    int64_t left_s = client->expires_utc_s - m->now_s;
    return left_s < 0 ? 0 : (left_s < client->expiry_s ? left_s : client->expiry_s);
}

static bool move_sessions(const struct mover *m)
{
    const struct buf *all = &m->database->clients;
    bool by_certificate =
        ctl_true(jsonx_get(jsonx_get(m->report, "configJson"), "tls"), "usernameFromCn");
    struct json_object *extra = json_object_new_object();
    jsonx_set_bool(extra, "overwrite", ctl_given(m->call, "overwrite"));
    struct ctl_batch batch = {
        .call = m->call, .path = SESSIONS, .key = "sessions", .extra = extra, .passed = m->passed
    };
    bool served = true;
    for (size_t i = 0; served && i < BUF_COUNT(all, struct ctl_saved_client); i++) {
        const struct ctl_saved_client *client = &BUF_ITEMS(all, struct ctl_saved_client)[i];
        if (find(m->bridges, client->id) || !time_left_s(m, client)) {
            pass_over(m, client->id);
            continue;
        }
        struct json_object *json = json_object_new_object();
        jsonx_set_bytes(json, "clientId", client->id);
        jsonx_set_bytes(json, "username", client->username);
        jsonx_set_bool(json, "byCertificate", by_certificate);
        jsonx_set_int(json, "expirySeconds", time_left_s(m, client));
        served = ctl_batch_add(&batch, json, client->id.len + client->username.len);
    }
    served = finish(m, "sessions", &batch, served);
    json_object_put(extra);
    return served;
}

static bool move_subscriptions(const struct mover *m)
{
    const struct buf *all = &m->database->subscriptions;
    struct ctl_batch batch = { .call = m->call, .path = SESSIONS, .key = "subscriptions" };
    bool served = true;
    for (size_t i = 0; served && i < BUF_COUNT(all, struct ctl_saved_subscription); i++) {
        const struct ctl_saved_subscription *sub =
            &BUF_ITEMS(all, struct ctl_saved_subscription)[i];
        if (find(m->passed, sub->client_id))
            continue;
        struct json_object *json = json_object_new_object();
        jsonx_set_bytes(json, "clientId", sub->client_id);
        jsonx_set_bytes(json, "filter", sub->filter);
        jsonx_set_int(json, "qos", sub->qos);
        jsonx_set_bool(json, "noLocal", sub->options & MQTT_OPTION_NO_LOCAL);
        jsonx_set_bool(json, "retainAsPublished", sub->options & MQTT_OPTION_RETAIN_AS_PUBLISHED);
        jsonx_set_int(json, "identifier", sub->identifier);
        served = ctl_batch_add(&batch, json, sub->client_id.len + sub->filter.len);
    }
    return finish(m, "subscriptions", &batch, served);
}

/* Whether this run has taken over the session, or the bridge, that d belongs to. */
static bool is_taken(const struct mover *m, const struct ctl_saved_delivery *d)
{
    struct json_object *bridge = find(m->bridges, d->client_id);
    return bridge ? ctl_true(bridge, "started") : !find(m->passed, d->client_id);
}

/* Those of the clients, or of the bridges. One whose session was not taken counts as kept back. */
static bool move_queues(const struct mover *m, bool of_bridges)
{
    const struct buf *all = &m->database->deliveries;
    struct ctl_batch batch = { .call = m->call, .path = SESSIONS, .key = "queued" };
    bool served = true;
    for (size_t i = 0; served && i < BUF_COUNT(all, struct ctl_saved_delivery); i++) {
        const struct ctl_saved_delivery *d = &BUF_ITEMS(all, struct ctl_saved_delivery)[i];
        struct json_object *bridge = find(m->bridges, d->client_id);
        if (d->incoming || (bridge != NULL) != of_bridges)
            continue;
        batch.kept += !is_taken(m, d);
        struct json_object *message = is_taken(m, d) ? message_of(m, d, &batch) : NULL;
        if (!message)
            continue;
        jsonx_set_int(message, "qos", d->qos);
        jsonx_set_bool(message, "retain", d->retain);
        struct json_object *json = json_object_new_object();
        if (bridge)
            jsonx_set_text(json, "bridge", ctl_text(bridge, "name"));
        else
            jsonx_set_bytes(json, "clientId", d->client_id);
        jsonx_set_int(json, "identifier", d->identifier);
        jsonx_set(json, "message", message);
        served =
            ctl_batch_add(&batch, json, d->client_id.len + ctl_retained_size(&d->message->content));
    }
    return finish(m, "queued", &batch, served);
}

/* Mosquitto passes a QoS 2 message on only at its PUBREL, and its sender will not repeat it. */
static bool publish_held(const struct mover *m)
{
    const struct buf *all = &m->database->deliveries;
    struct ctl_batch counts = { .call = m->call };
    for (size_t i = 0; i < BUF_COUNT(all, struct ctl_saved_delivery); i++) {
        const struct ctl_saved_delivery *d = &BUF_ITEMS(all, struct ctl_saved_delivery)[i];
        counts.kept += d->incoming && !is_taken(m, d);
        struct json_object *json = d->incoming && is_taken(m, d) ? message_of(m, d, &counts) : NULL;
        if (!json)
            continue;
        struct json_object *reply = NULL;
        jsonx_set_bool(json, "retain", d->message->retain);
        if (ctl_request(m->call, "POST", "publish", json, &reply))
            counts.copied++;
        else
            ctl_batch_fail(&counts, d->message->content.topic, m->call->fault.message);
        json_object_put(reply);
        json_object_put(json);
    }
    return finish(m, "queued", &counts, true);
}

bool ctl_switch_over(struct ctl_call *call, const struct ctl_saved *saved,
                     struct json_object *report)
{
    struct json_object *bridges = jsonx_get(report, "bridges");
    struct mover m = {
        .call = call,
        .database = &saved->database,
        .report = report,
        .outcome = jsonx_set(report, "switchOver", json_object_new_object()),
        .bridges = ctl_handover_find_sessions(bridges, &saved->database),
        .passed = json_object_new_object(),
        .now_s = clock_utc_ms() / 1000,
    };
    const char *source = saved->database.at_shutdown ? "shutdown" : "autosave";
    jsonx_set_text(m.outcome, "database", saved->file.len ? source : "none");
    jsonx_set_time(m.outcome, "savedAt", saved->saved_utc_ms);
    bool served = (ctl_given(call, "no-retained") || move_retained(&m, saved->saved_utc_ms)) &&
                  move_sessions(&m) && move_subscriptions(&m) && move_queues(&m, false) &&
                  ctl_handover_enable(call, bridges) && move_queues(&m, true) && publish_held(&m);
    json_object_put(m.bridges);
    json_object_put(m.passed);
    return served;
}

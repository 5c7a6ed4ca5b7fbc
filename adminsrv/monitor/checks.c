#include "adminsrv/monitor/checks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "adminsrv/account/account.h"
#include "adminsrv/base/app.h"
#include "adminsrv/db/db.h"
#include "adminsrv/db/raise.h"
#include "adminsrv/monitor/figures.h"
#include "adminsrv/monitor/nodes.h"
#include "adminsrv/monitor/problems.h"
#include "adminsrv/state/state.h"
#include "common/text/jsonx.h"

enum {
    START_GRACE_MS = 10000, /* the two daemons start together, and brokerd has its store to load */
    CORRUPTION_SHOWN_MS = 24 * 60 * 60 * 1000,
    DISK_LOW_PERCENT = 95,
    DISK_LOW_BYTES = 1 << 30,
};

struct look {
    struct adm_app *app;
    const struct alert_settings *settings;
    struct json_object *stats;
    int64_t now_ms;
};

static int64_t number_at(const struct look *look, const char *pointer)
{
    return json_object_get_int64(adm_figure(look->stats, pointer));
}

static struct bytes text_at(const struct look *look, const char *pointer)
{
    return jsonx_bytes(adm_figure(look->stats, pointer));
}

static void judge_values(const struct look *look, bool present,
                         const struct adm_problem_values *values, struct adm_problem problem)
{
    if (present)
        adm_problems_report_values(look->app->problems, problem, values, look->now_ms);
    else
        adm_problems_resolve(look->app->problems, problem.kind, problem.subject, look->now_ms);
}

static void judge(const struct look *look, bool present, struct adm_problem problem)
{
    judge_values(look, present, NULL, problem);
}

static void check_broker(struct adm_checks *checks, const struct look *look, bool up)
{
    judge(look, !up,
          adm_problem_make(ADM_PROBLEM_BROKER_DOWN, "",
                           "The broker is down: brokerd does not answer."));
    checks->broker_seen = checks->broker_seen || up;
    bool expected = checks->broker_seen || look->now_ms - checks->started_ms > START_GRACE_MS;
    if (!expected || checks->broker_missed == !up)
        return;
    checks->broker_missed = !up;
    enum reason reason = up ? REASON_BROKER_UP : REASON_BROKER_DOWN;
    adm_events_raise(look->app->events, EVENT_SYSTEM, reason, "%s", reason_meaning(reason));
}

static void check_bridges(const struct look *look, struct json_object *bridges)
{
    struct json_object *enabled = json_object_new_object();
    for (size_t i = 0; i < json_object_array_length(bridges); i++) {
        struct json_object *bridge = json_object_array_get_idx(bridges, i);
        const char *name = json_object_get_string(jsonx_get(bridge, "name"));
        struct bytes error = jsonx_bytes(jsonx_get(bridge, "lastError"));
        struct bytes state = jsonx_bytes(jsonx_get(bridge, "state"));
        bool connected = bytes_equal(state, BYTES("connected"));
        if (bytes_equal(state, BYTES("disabled")) || bytes_equal(state, BYTES("standby")))
            continue;
        jsonx_set_bool(enabled, name, true);
        /* One that is making its first attempt has neither failed nor recovered. */
        if (connected || error.len)
            judge(look, !connected,
                  adm_problem_make(ADM_PROBLEM_BRIDGE_DOWN, name, "Bridge \"%s\" is %s: %.*s", name,
                                   bytes_equal(state, BYTES("stalled")) ? "stalled" : "down",
                                   BYTES_ARG(error)));
    }
    adm_problems_withdraw(look->app->problems, ADM_PROBLEM_BRIDGE_DOWN, enabled, look->now_ms);
    json_object_put(enabled);

    struct bytes loop = text_at(look, "/bridgeLoop");
    judge(look, loop.len,
          adm_problem_make(ADM_PROBLEM_BRIDGE_LOOP, "",
                           "Bridges form a loop: %.*s. Change the rules so that a topic has one "
                           "way between two brokers.",
                           BYTES_ARG(loop)));
}

static void check_sink(const struct look *look, struct json_object *sink, const char *name)
{
    struct bytes state = jsonx_bytes(jsonx_get(sink, "state"));
    struct bytes error = jsonx_bytes(jsonx_get(sink, "lastError"));
    int64_t set_aside = json_object_get_int64(adm_figure(sink, "/counters/setAside"));
    if (error.len || bytes_equal(state, BYTES("working")))
        judge(look, error.len,
              adm_problem_make(ADM_PROBLEM_SINK_DOWN, name, "Sink \"%s\" is failing: %.*s", name,
                               BYTES_ARG(error)));
    judge_values(look, set_aside, &(struct adm_problem_values){ .count = set_aside },
                 adm_problem_make(ADM_PROBLEM_SINK_SET_ASIDE, name,
                                  "Sink \"%s\" has set aside %" PRId64
                                  " message%s, to be retried or deleted.",
                                  name, set_aside, set_aside == 1 ? "" : "s"));
}

/* One that is disabled, or has nothing left to try, has not recovered, and gets no all-clear. */
static void check_sinks(const struct look *look, struct json_object *sinks)
{
    struct json_object *all = json_object_new_object();
    struct json_object *active = json_object_new_object();
    for (size_t i = 0; i < json_object_array_length(sinks); i++) {
        struct json_object *sink = json_object_array_get_idx(sinks, i);
        const char *name = json_object_get_string(jsonx_get(sink, "name"));
        struct bytes state = jsonx_bytes(jsonx_get(sink, "state"));
        bool has_work = json_object_get_int64(adm_figure(sink, "/counters/queued")) > 0;
        check_sink(look, sink, name);
        jsonx_set_bool(all, name, true);
        bool stands_by =
            bytes_equal(state, BYTES("standby")) && !jsonx_bytes(jsonx_get(sink, "lastError")).len;
        if (!bytes_equal(state, BYTES("disabled")) && !stands_by &&
            (has_work || !bytes_equal(state, BYTES("idle"))))
            jsonx_set_bool(active, name, true);
    }
    adm_problems_withdraw(look->app->problems, ADM_PROBLEM_SINK_DOWN, active, look->now_ms);
    adm_problems_withdraw(look->app->problems, ADM_PROBLEM_SINK_SET_ASIDE, all, look->now_ms);
    json_object_put(active);
    json_object_put(all);
}

static void check_refusals(struct adm_checks *checks, const struct look *look)
{
    int64_t second = look->now_ms / 1000;
    int64_t total = number_at(look, "/connections/refused");
    /* What brokerd counted before adminsrv started must not read as a sudden rise. */
    bool stale =
        !checks->broker_seen && number_at(look, "/broker/uptimeSeconds") > ADM_REFUSAL_WINDOW_S;
    int64_t fresh = total < checks->refused_total ? total : total - checks->refused_total;
    checks->refused_total = total;

    size_t slot = (size_t)second % ADM_REFUSAL_WINDOW_S;
    if (checks->refusals[slot].second != second)
        checks->refusals[slot].count = 0;
    checks->refusals[slot].second = second;
    checks->refusals[slot].count += stale ? 0 : fresh;
    int64_t recent = 0;
    for (size_t i = 0; i < ADM_REFUSAL_WINDOW_S; i++) {
        if (second - checks->refusals[i].second < ADM_REFUSAL_WINDOW_S)
            recent += checks->refusals[i].count;
    }
    uint64_t limit = look->settings->refused_per_minute;
    judge_values(
        look, limit && (uint64_t)recent >= limit, &(struct adm_problem_values){ .count = recent },
        adm_problem_make(ADM_PROBLEM_REFUSED_LOGINS, "",
                         "%" PRId64 " connections were refused within a minute; the events of "
                         "type refused say why.",
                         recent));
}

static void check_certificate(const struct look *look)
{
    int64_t days = number_at(look, "/certificate/daysLeft");
    const char *end = json_object_get_string(adm_figure(look->stats, "/certificate/notAfter"));
    char shown[CLOCK_TEXT_MAX];
    judge_values(look, end && days < (int64_t)look->settings->certificate_days,
                 &(struct adm_problem_values){ .time = end, .count = days },
                 adm_problem_make(ADM_PROBLEM_CERTIFICATE, "", "The TLS certificate %s at %s.",
                                  days < 0 ? "expired" : "expires",
                                  end ? adm_problem_time(end, shown) : ""));
}

static void check_own_store(const struct look *look)
{
    struct adm_app *app = look->app;
    struct fault why;
    bool failing = adm_db_failing(app->db, &why);
    judge(look, failing,
          adm_problem_make(ADM_PROBLEM_STORE_FAILING, ADM_DB_FILE,
                           "Events and history cannot be stored: %s", why.message));
    char *corruption = adm_db_take_corruption(app->db);
    if (corruption) {
        adm_events_raise(app->events, EVENT_SYSTEM, REASON_STORE_CORRUPT, "%s", corruption);
        judge(look, true,
              adm_problem_make(ADM_PROBLEM_STORE_CORRUPT, ADM_DB_FILE, "%s", corruption));
        free(corruption);
    }
    adm_problems_expire(app->problems, ADM_PROBLEM_STORE_CORRUPT,
                        look->now_ms - CORRUPTION_SHOWN_MS, look->now_ms);
}

void adm_checks_run(struct adm_checks *checks, struct adm_app *app, struct json_object *stats,
                    int64_t now_ms)
{
    const struct look look = { app, adm_state_alerts(app->state), stats, now_ms };
    /* While brokerd is down, the problems that only it can report are left as they were, not
     * cleared. */
    bool up = json_object_get_boolean(adm_figure(stats, "/broker/up"));
    if (up) {
        judge(&look, json_object_get_boolean(adm_figure(stats, "/store/failing")),
              adm_problem_make(ADM_PROBLEM_STORE_FAILING, "broker.db",
                               "broker.db cannot be written: %.*s",
                               BYTES_ARG(text_at(&look, "/store/error"))));
        judge(&look, json_object_get_boolean(adm_figure(stats, "/history/failing")),
              adm_problem_make(ADM_PROBLEM_STORE_FAILING, "history",
                               "The history of messages cannot be written: %.*s",
                               BYTES_ARG(text_at(&look, "/history/error"))));
        check_refusals(checks, &look);
        adm_usage_check(&checks->usage, app, now_ms);
    }
    if (adm_figure(stats, "/bridges"))
        check_bridges(&look, adm_figure(stats, "/bridges"));
    if (adm_figure(stats, "/sinks"))
        check_sinks(&look, adm_figure(stats, "/sinks"));
    /* A node that waits for NATS has no figures yet, but says why. */
    struct json_object *cluster = adm_figure(stats, "/cluster");
    if (cluster)
        adm_nodes_check(app->problems, cluster, now_ms);
    check_broker(checks, &look, up || cluster);
    check_certificate(&look);
    check_own_store(&look);

    int64_t free_bytes = number_at(&look, "/machine/disk/freeBytes");
    judge_values(&look,
                 number_at(&look, "/machine/disk/percent") >= DISK_LOW_PERCENT &&
                     free_bytes < DISK_LOW_BYTES,
                 &(struct adm_problem_values){ .count = free_bytes },
                 adm_problem_make(ADM_PROBLEM_DISK_LOW, "",
                                  "The disk of the data directory has %" PRId64 " MiB left.",
                                  free_bytes >> 20));
    judge(&look, adm_account_is_default(app->account),
          adm_problem_make(ADM_PROBLEM_DEFAULT_PASSWORD, "",
                           "The administrator's password is still the default."));
    model_unref(look.settings);
}

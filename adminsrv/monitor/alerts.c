#include "adminsrv/monitor/alerts.h"

#include <stdlib.h>

#include "adminsrv/base/app.h"
#include "adminsrv/base/ticker.h"
#include "adminsrv/db/db.h"
#include "adminsrv/db/raise.h"
#include "adminsrv/monitor/mail.h"
#include "adminsrv/monitor/problems.h"
#include "adminsrv/state/state.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"

enum { TICK_MS = 1000, FIRST_RETRY_MS = 2000, LAST_RETRY_MS = 300000, MAX_PER_MAIL = 64 };

struct adm_alerts {
    struct adm_app *app;
    struct adm_ticker *ticker;
    int64_t retry_pause_ms; /* 0 unless the last mail failed */
    int64_t retry_ms;
    /* The settings under which the last mail missed some recipients, or NULL. */
    const struct alert_settings *partly_refused;
};

/* What has been mailed is kept in admin.db, so that a restart in mid-outage neither repeats the
 * alert nor forgets the all-clear. */
static void restore(struct adm_app *app)
{
    adm_db_begin(app->db);
    sqlite3_stmt *rows =
        adm_db_prepare(app->db, "SELECT subject, message, since FROM alerts WHERE kind = ?");
    for (enum adm_problem_kind kind = 0; kind < ADM_PROBLEM_KIND_COUNT; kind++) {
        adm_db_bind_text(rows, 1, adm_problem_name(kind));
        while (adm_db_step(app->db, rows)) {
            struct adm_problem problem =
                adm_problem_make(kind, adm_db_text(rows, 0), "%s", adm_db_text(rows, 1));
            problem.since_utc_ms = sqlite3_column_int64(rows, 2);
            problem.since_ms -= clock_since_ms(problem.since_utc_ms);
            problem.restored = true;
            adm_problems_report(app->problems, problem, 0);
            adm_problems_mailed(app->problems, &problem, false);
        }
    }
    adm_db_end(app->db, NULL);
}

static void settle(struct adm_app *app, const struct adm_problem *problem, bool cleared)
{
    adm_problems_mailed(app->problems, problem, cleared);
    adm_db_begin(app->db);
    sqlite3_stmt *change =
        adm_db_prepare(app->db, cleared ? "DELETE FROM alerts WHERE kind = ? AND subject = ?"
                                        : "REPLACE INTO alerts VALUES (?, ?, ?, ?)");
    adm_db_bind_text(change, 1, adm_problem_name(problem->kind));
    adm_db_bind_text(change, 2, problem->subject);
    if (!cleared) {
        adm_db_bind_text(change, 3, problem->message);
        sqlite3_bind_int64(change, 4, problem->since_utc_ms);
    }
    adm_db_step(app->db, change);
    adm_db_end(app->db, NULL);
}

enum {
    CLUSTER_KINDS = 1U << ADM_PROBLEM_NODE_UNAVAILABLE | 1U << ADM_PROBLEM_NODE_MISSING |
                    1U << ADM_PROBLEM_NODE_LAGGING | 1U << ADM_PROBLEM_NATS_DEGRADED |
                    1U << ADM_PROBLEM_NATS_UNSYNCED,
    /* Every node of a cluster sees these, and only one mails them. The all-clear is owed by
     * whichever node sent the alert. */
    SHARED_KINDS = (CLUSTER_KINDS & ~(1U << ADM_PROBLEM_NODE_UNAVAILABLE)) |
                   1U << ADM_PROBLEM_MESSAGES_LOST | 1U << ADM_PROBLEM_QUEUE_FILLING |
                   1U << ADM_PROBLEM_TOTAL_FILLING,
};

static unsigned wanted_kinds(const struct smtp_settings *smtp,
                             const struct alert_settings *settings)
{
    if (!*smtp->host || !settings->to.count)
        return 0;
    return (settings->cluster ? (unsigned)CLUSTER_KINDS : 0) |
           (unsigned)settings->broker_down << ADM_PROBLEM_BROKER_DOWN |
           (unsigned)settings->store_failing << ADM_PROBLEM_STORE_FAILING |
           (unsigned)settings->store_failing << ADM_PROBLEM_STORE_CORRUPT |
           (unsigned)settings->messages_lost << ADM_PROBLEM_MESSAGES_LOST |
           (unsigned)settings->filling << ADM_PROBLEM_QUEUE_FILLING |
           (unsigned)settings->filling << ADM_PROBLEM_TOTAL_FILLING |
           (unsigned)settings->provision_failed << ADM_PROBLEM_PROVISION_FAILED |
           (unsigned)settings->bridge_down << ADM_PROBLEM_BRIDGE_DOWN |
           (unsigned)settings->bridge_down << ADM_PROBLEM_BRIDGE_LOOP |
           (unsigned)settings->sink_down << ADM_PROBLEM_SINK_DOWN |
           (unsigned)settings->sink_down << ADM_PROBLEM_SINK_SET_ASIDE |
           (unsigned)settings->certificate_expiry << ADM_PROBLEM_CERTIFICATE |
           (unsigned)settings->refused_logins << ADM_PROBLEM_REFUSED_LOGINS;
}

static enum adm_mail_outcome send_notice(struct adm_app *app, const struct smtp_settings *smtp,
                                         const struct text_list *to, const struct adm_problem *due,
                                         size_t count, bool cleared, struct fault *fault)
{
    struct buf subject = { 0 };
    buf_printf(&subject, "%s: %s", cleared ? "All clear" : "ALERT", adm_problem_title(due->kind));
    if (count > 1)
        buf_printf(&subject, ", and %zu more", count - 1);
    struct buf body = { 0 };
    if (config_in_cluster(app->config))
        buf_printf(&body, "Node \"%s\" of the cluster \"%s\" reports:\r\n\r\n",
                   app->config->cluster.node, app->config->cluster.name);
    for (size_t i = 0; i < count; i++) {
        char since[CLOCK_TEXT_MAX];
        adm_problem_time(clock_format(due[i].since_utc_ms, (char[CLOCK_TEXT_MAX]){ 0 }), since);
        buf_printf(&body, "%s%s\r\nIt began at %s.\r\n\r\n", cleared ? "This is over: " : "",
                   due[i].message, since);
    }
    struct adm_mail mail = { to, (const char *)subject.ptr, (const char *)body.ptr };
    enum adm_mail_outcome outcome = adm_mail_send(smtp, &mail, &app->stopping, fault);
    buf_deinit(&subject);
    buf_deinit(&body);
    return outcome;
}

static void back_off(struct adm_alerts *alerts, const struct fault *fault)
{
    struct adm_app *app = alerts->app;
    if (!alerts->retry_pause_ms)
        adm_events_raise(app->events, EVENT_SYSTEM, REASON_MAIL_FAILED, "%s", fault->message);
    int64_t pause_ms = alerts->retry_pause_ms ? 2 * alerts->retry_pause_ms : FIRST_RETRY_MS;
    int64_t now_ms = clock_monotonic_ms();
    alerts->retry_pause_ms = pause_ms < LAST_RETRY_MS ? pause_ms : LAST_RETRY_MS;
    alerts->retry_ms = now_ms + alerts->retry_pause_ms;
    adm_problems_report(app->problems,
                        adm_problem_make(ADM_PROBLEM_MAIL_FAILING, "",
                                         "Alerts cannot be mailed: %s", fault->message),
                        now_ms);
}

/* All that is due goes in one mail. Returns false if it is still to be sent. */
static bool mail_due(struct adm_alerts *alerts, const struct smtp_settings *smtp,
                     const struct alert_settings *settings, bool cleared)
{
    struct adm_app *app = alerts->app;
    struct adm_problem due[MAX_PER_MAIL];
    int64_t now_ms = clock_monotonic_ms();
    unsigned kinds = wanted_kinds(smtp, settings);
    if (!cleared && !adm_state_administers(app->state))
        kinds &= ~(unsigned)SHARED_KINDS;
    if (cleared) {
        /* A file that was set aside, or a loss, cannot be undone, so no all-clear follows. Nor is a
         * loop ever known to be over; it may only be unused. */
        kinds &= ~(1U << ADM_PROBLEM_STORE_CORRUPT | 1U << ADM_PROBLEM_MESSAGES_LOST |
                   1U << ADM_PROBLEM_BRIDGE_LOOP);
        while (adm_problems_find_withdrawn(app->problems, due))
            settle(app, due, true);
        size_t unwanted =
            adm_problems_due(app->problems, true, ~kinds, 0, now_ms, due, MAX_PER_MAIL);
        for (size_t i = 0; i < unwanted; i++)
            settle(app, &due[i], true);
    }
    size_t count = adm_problems_due(app->problems, cleared, kinds,
                                    (int64_t)settings->delay_s * 1000, now_ms, due, MAX_PER_MAIL);
    if (!count || now_ms < alerts->retry_ms)
        return !count;
    struct fault fault;
    enum adm_mail_outcome outcome =
        send_notice(app, smtp, &settings->to, due, count, cleared, &fault);
    if (outcome == ADM_MAIL_FAILED) {
        back_off(alerts, &fault);
        return false;
    }
    model_unref(alerts->partly_refused);
    alerts->partly_refused = NULL;
    /* It is not sent again, as the others would get it twice. */
    if (outcome == ADM_MAIL_SENT_TO_SOME) {
        alerts->partly_refused = model_ref(settings);
        adm_events_raise(app->events, EVENT_SYSTEM, REASON_MAIL_FAILED, "%s", fault.message);
        adm_problems_report(app->problems,
                            adm_problem_make(ADM_PROBLEM_MAIL_FAILING, "recipients",
                                             "Alerts do not reach everybody: %s", fault.message),
                            now_ms);
    }
    for (size_t i = 0; i < count; i++) {
        settle(app, &due[i], cleared);
        adm_events_raise(app->events, EVENT_SYSTEM,
                         cleared ? REASON_ALERT_CLEARED : REASON_ALERT_RAISED, "%s",
                         due[i].message);
    }
    return true;
}

static bool same_recipients(const struct text_list *a, const struct text_list *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = strcmp(a->items[i], b->items[i]) == 0;
    return same;
}

static void tick(void *context)
{
    struct adm_alerts *alerts = context;
    const struct smtp_settings *smtp = adm_state_smtp(alerts->app->state);
    const struct alert_settings *settings = adm_state_alerts(alerts->app->state);
    if (mail_due(alerts, smtp, settings, false) && mail_due(alerts, smtp, settings, true)) {
        alerts->retry_pause_ms = 0;
        alerts->retry_ms = 0;
        adm_problems_resolve(alerts->app->problems, ADM_PROBLEM_MAIL_FAILING, "",
                             clock_monotonic_ms());
    }
    if (!alerts->partly_refused || !same_recipients(&alerts->partly_refused->to, &settings->to))
        adm_problems_resolve(alerts->app->problems, ADM_PROBLEM_MAIL_FAILING, "recipients",
                             clock_monotonic_ms());
    model_unref(settings);
    model_unref(smtp);
}

struct adm_alerts *adm_alerts_start(struct adm_app *app)
{
    struct adm_alerts *alerts = mem_zalloc(sizeof *alerts);
    alerts->app = app;
    restore(app);
    alerts->ticker = adm_ticker_start(TICK_MS, tick, alerts);
    return alerts;
}

void adm_alerts_stop(struct adm_alerts *alerts)
{
    adm_ticker_stop(alerts->ticker);
    model_unref(alerts->partly_refused);
    free(alerts);
}

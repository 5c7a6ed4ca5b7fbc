#include "adminsrv/monitor/monitor.h"

#include <stdlib.h>

#include "adminsrv/account/account.h"
#include "adminsrv/base/app.h"
#include "adminsrv/base/ticker.h"
#include "adminsrv/db/db.h"
#include "adminsrv/db/history.h"
#include "adminsrv/monitor/alerts.h"
#include "adminsrv/monitor/checks.h"
#include "adminsrv/monitor/collector.h"
#include "adminsrv/monitor/figures.h"
#include "adminsrv/monitor/problems.h"
#include "adminsrv/monitor/timeline.h"
#include "adminsrv/state/state.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/platform/file.h"
#include "common/platform/os.h"
#include "common/text/jsonx.h"

enum {
    TICK_MS = 250,
    SAMPLE_MS = 2000,
    THIN_MS = 60 * 60 * 1000,
    /* The hash that finds out whether the password is the default waits until start-up is over. */
    EXAMINE_AFTER_MS = 1000,
    BATCHES_PER_REQUEST = 10,
    CLOCK_STEP_MS = 2000,
    /* systemd and Ctrl-C signal both daemons at once, but either may be the first to notice. */
    SIGNAL_SKEW_MS = 250,
    BROKER_STOP_MS = 10000,
    BROKER_STOP_POLL_MS = 20,
};

struct adm_monitor {
    struct adm_app *app;
    struct adm_ticker *ticker;
    struct adm_alerts *alerts;
    struct adm_collector collector;

    uv_mutex_t lock; /* for the next five; held while looking, so an old look never undoes a new */
    struct adm_checks checks;
    struct adm_rate_window window;
    struct machine_sampler sampler;
    struct json_object *rates;
    struct json_object *machine;

    /* The ticker's own. */
    bool was_up;
    bool had_backlog;
    int64_t sample_due_ms;
    int64_t thin_due_ms;
    int64_t history_step;
    int64_t clock_offset_ms;             /* of the date from the monotonic clock */
    struct adm_rate_meter history_meter; /* a point is a mean since the one before it */
    struct machine_sampler history_sampler;
};

static struct json_object *look(struct adm_monitor *monitor, bool measure)
{
    struct adm_app *app = monitor->app;
    uv_mutex_lock(&monitor->lock);
    struct json_object *stats = adm_figures_gather(app);
    int64_t now_ms = clock_monotonic_ms();
    if (measure || !monitor->machine) {
        json_object_put(monitor->rates);
        json_object_put(monitor->machine);
        monitor->rates = adm_figures_mean_rates(&monitor->window, stats, now_ms);
        monitor->machine = adm_figures_machine(&monitor->sampler, app->config->data_dir);
    }
    jsonx_set(stats, "rates", jsonx_get(stats, "messages") ? jsonx_copy(monitor->rates) : NULL);
    jsonx_set(stats, "machine", jsonx_copy(monitor->machine));
    adm_checks_run(&monitor->checks, app, stats, now_ms);
    jsonx_set(stats, "attention", adm_problems_to_json(app->problems));
    uv_mutex_unlock(&monitor->lock);
    return stats;
}

static void write_history(struct adm_monitor *monitor, struct json_object *stats, int64_t now_ms)
{
    struct adm_app *app = monitor->app;
    int64_t now_s = adm_timeline_now(app->timeline).time_s;
    if (now_s / ADM_HISTORY_STEP_S == monitor->history_step)
        return;
    /* A step is tried again until brokerd is there to fill it. */
    if (jsonx_get(stats, "messages"))
        monitor->history_step = now_s / ADM_HISTORY_STEP_S;
    jsonx_set(stats, "rates", adm_figures_rates(&monitor->history_meter, stats, now_ms));
    jsonx_set(stats, "machine",
              adm_figures_machine(&monitor->history_sampler, app->config->data_dir));
    adm_history_add(app->db, now_s, stats);
    if (now_ms >= monitor->thin_due_ms) {
        adm_history_thin(app->db, now_s);
        monitor->thin_due_ms = now_ms + THIN_MS;
    }
}

/* Once a burst of events is over, the memory that it took is given back. */
static void catch_up(struct adm_monitor *monitor)
{
    int64_t until_ms = clock_monotonic_ms() + SAMPLE_MS;
    bool backlog = false;
    while (!monitor->app->stopping && clock_monotonic_ms() < until_ms &&
           adm_collector_step(&monitor->collector))
        backlog = true;
    if (monitor->had_backlog && !backlog) {
        adm_db_release_memory(monitor->app->db);
        os_release_memory();
    }
    monitor->had_backlog = backlog;
}

static void notice_clock_step(struct adm_monitor *monitor)
{
    int64_t offset_ms = clock_utc_ms() - clock_monotonic_ms();
    if (llabs(offset_ms - monitor->clock_offset_ms) < CLOCK_STEP_MS)
        return;
    monitor->clock_offset_ms = offset_ms;
    adm_problems_redate(monitor->app->problems);
    monitor->sample_due_ms = 0;
}

static void tick(void *context)
{
    struct adm_monitor *monitor = context;
    struct adm_app *app = monitor->app;
    int64_t now_ms = clock_monotonic_ms();
    bool up = adm_state_broker_up(app->state);
    notice_clock_step(monitor);
    if (now_ms >= monitor->sample_due_ms || up != monitor->was_up) {
        monitor->was_up = up;
        monitor->sample_due_ms = now_ms + SAMPLE_MS;
        if (now_ms - monitor->checks.started_ms >= EXAMINE_AFTER_MS)
            adm_account_examine(app->account);
        adm_account_catch_up(app->account);
        struct json_object *stats = look(monitor, true);
        write_history(monitor, stats, now_ms);
        json_object_put(stats);
    }
    if (up)
        catch_up(monitor);
    else
        adm_collector_take_leftover(&monitor->collector);
}

struct adm_monitor *adm_monitor_start(struct adm_app *app)
{
    struct adm_monitor *monitor = mem_zalloc(sizeof *monitor);
    monitor->app = app;
    monitor->checks.started_ms = clock_monotonic_ms();
    uv_mutex_init(&monitor->lock);
    adm_collector_init(&monitor->collector, app);
    monitor->alerts = adm_alerts_start(app);
    monitor->ticker = adm_ticker_start(TICK_MS, tick, monitor);
    return monitor;
}

void adm_monitor_stop(struct adm_monitor *monitor)
{
    adm_ticker_stop(monitor->ticker);
    adm_alerts_stop(monitor->alerts);
    adm_collector_deinit(&monitor->collector);
    json_object_put(monitor->rates);
    json_object_put(monitor->machine);
    uv_mutex_destroy(&monitor->lock);
    free(monitor);
}

struct json_object *adm_monitor_stats(struct adm_monitor *monitor)
{
    return look(monitor, false);
}

void adm_monitor_collect(struct adm_monitor *monitor)
{
    bool more = adm_state_broker_up(monitor->app->state);
    if (!more)
        adm_collector_take_leftover(&monitor->collector);
    for (int i = 0; more && i < BATCHES_PER_REQUEST; i++)
        more = adm_collector_step(&monitor->collector);
}

/* brokerd holds its lock until its process ends. */
static bool broker_runs(const struct config *config)
{
    struct fault fault;
    char *path = file_path_join(config->data_dir, "brokerd.lock");
    bool exists = file_exists(path);
    struct os_lock *lock = exists ? os_lock_file(path, &fault) : NULL;
    bool held = exists && !lock && fault.code == FAULT_DUPLICATE;
    os_unlock(lock);
    free(path);
    return held;
}

static bool broker_answers(struct adm_app *app)
{
    struct fault ignored;
    struct json_object *answer = adm_state_call(app->state, "stats", NULL, SAMPLE_MS, &ignored);
    bool answers = answer != NULL;
    json_object_put(answer);
    return answers;
}

void adm_monitor_collect_last(struct adm_monitor *monitor)
{
    struct adm_app *app = monitor->app;
    if (app->open_streams && adm_state_broker_up(app->state))
        uv_sleep(SIGNAL_SKEW_MS);
    /* A brokerd that runs but no longer answers is stopping too, and will leave its last events. */
    int64_t until_ms = clock_monotonic_ms() + BROKER_STOP_MS;
    while (clock_monotonic_ms() < until_ms && broker_runs(app->config) && !broker_answers(app))
        uv_sleep(BROKER_STOP_POLL_MS);
    adm_collector_take_leftover(&monitor->collector);
    adm_monitor_collect(monitor);
}

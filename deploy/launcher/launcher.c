#include "deploy/launcher/launcher.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/mem.h"
#include "common/daemon/service.h"
#include "common/daemon/startup.h"
#include "deploy/launcher/child.h"

enum {
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 5000,
    STEADY_RUN_MS = 10000, /* after which a crash counts as a first one again */
    FIRST_START_TRIES = 3,
    REFUSAL_PAUSE_MS = 30000,
    STOP_GRACE_MS = 30000,
};

/* In the order of stopping: adminsrv is to record the last events of brokerd. */
static const char *const daemon_names[] = { "brokerd", "adminsrv" };

/* What the daemons are given: the launcher's own flags. It is a global only because the hook for
 * -check takes no context. */
static char **daemon_arguments;

struct daemon {
    struct launcher *launcher;
    const char *name;
    struct launcher_child *child; /* NULL between runs */
    uv_timer_t timer;             /* the pause before a restart, or the grace before a kill */
    uint64_t started_ms;
    unsigned failures; /* in a row */
    bool has_served;
    bool told_to_stop;
};

struct launcher {
    uv_loop_t loop;
    struct service *service;
    struct daemon daemons[ARRAY_LEN(daemon_names)];
    size_t running; /* daemons not yet retired */
    size_t served;
    bool stopping;
    int status;
};

static void retire(struct daemon *daemon)
{
    uv_close((uv_handle_t *)&daemon->timer, NULL);
    if (--daemon->launcher->running == 0)
        service_close(daemon->launcher->service);
}

static void on_grace_over(uv_timer_t *timer)
{
    struct daemon *daemon = timer->data;
    log_error("%s did not stop within %d s; killing it", daemon->name, STOP_GRACE_MS / 1000);
    launcher_child_kill(daemon->child);
}

/* Tells the first daemon that still runs to stop. */
static void stop_next(struct launcher *launcher)
{
    for (size_t i = 0; i < ARRAY_LEN(launcher->daemons); i++) {
        struct daemon *daemon = &launcher->daemons[i];
        if (!daemon->child)
            continue;
        if (!daemon->told_to_stop) {
            daemon->told_to_stop = true;
            launcher_child_stop(daemon->child);
            uv_timer_start(&daemon->timer, on_grace_over, STOP_GRACE_MS, 0);
        }
        return;
    }
}

static void stop_all(void *context)
{
    struct launcher *launcher = context;
    if (launcher->stopping)
        return;
    launcher->stopping = true;
    for (size_t i = 0; i < ARRAY_LEN(launcher->daemons); i++) {
        if (!launcher->daemons[i].child)
            retire(&launcher->daemons[i]);
    }
    stop_next(launcher);
}

static void give_up(struct daemon *daemon)
{
    struct fault fault;
    fault_format(&fault, FAULT_UNAVAILABLE, "stopping: %s cannot start", daemon->name);
    daemon->launcher->status = startup_fail(&fault);
    stop_all(daemon->launcher);
}

static void on_ready(void *context)
{
    struct daemon *daemon = context;
    struct launcher *launcher = daemon->launcher;
    if (!daemon->has_served && ++launcher->served == ARRAY_LEN(launcher->daemons)) {
        log_info("elxmqttbroker %s is ready", ELX_VERSION);
        service_ready(launcher->service);
    }
    daemon->has_served = true;
}

static void on_start_due(uv_timer_t *timer);

/* After a crash, a daemon that has once served is tried for ever: nobody may be there to help. */
static void restart_later(struct daemon *daemon)
{
    if (uv_now(daemon->timer.loop) - daemon->started_ms >= STEADY_RUN_MS)
        daemon->failures = 0;
    if (++daemon->failures >= FIRST_START_TRIES && !daemon->has_served) {
        give_up(daemon);
        return;
    }
    uint64_t pause_ms = FIRST_PAUSE_MS;
    for (unsigned i = 1; i < daemon->failures && pause_ms < LONGEST_PAUSE_MS; i++)
        pause_ms *= 2;
    uv_timer_start(&daemon->timer, on_start_due,
                   pause_ms < LONGEST_PAUSE_MS ? pause_ms : LONGEST_PAUSE_MS, 0);
}

/* Once the product has been ready, a half-edited config must not cost a sound brokerd its clients.
 */
static bool is_dispensable(const struct daemon *daemon)
{
    return strcmp(daemon->name, "adminsrv") == 0 &&
           daemon->launcher->served == ARRAY_LEN(daemon_names);
}

static void on_ended(void *context, int status, int signal_number)
{
    struct daemon *daemon = context;
    struct launcher *launcher = daemon->launcher;
    daemon->child = NULL;
    /* A signal to the whole group may reach a daemon before it has set up its handlers. */
    bool clean = signal_number ? signal_number == SIGTERM || signal_number == SIGINT : status == 0;
    if (status != EXIT_CANNOT_START && !(clean && launcher->stopping)) {
        log_printf(clean ? LOG_LEVEL_WARN : LOG_LEVEL_ERROR, "%s ended %s %d", daemon->name,
                   signal_number ? "by signal" : "with status",
                   signal_number ? signal_number : status);
    }
    if (launcher->stopping) {
        if (!clean && launcher->status == EXIT_SUCCESS)
            launcher->status = EXIT_FAILURE;
        retire(daemon);
        stop_next(launcher);
    } else if (status != EXIT_CANNOT_START) {
        restart_later(daemon);
    } else if (is_dispensable(daemon)) {
        log_error("%s cannot start; MQTT goes on, and it is tried again in %d s", daemon->name,
                  REFUSAL_PAUSE_MS / 1000);
        uv_timer_start(&daemon->timer, on_start_due, REFUSAL_PAUSE_MS, 0);
    } else {
        give_up(daemon);
    }
}

static void on_start_due(uv_timer_t *timer)
{
    struct daemon *daemon = timer->data;
    const struct launcher_child_options options = {
        .name = daemon->name,
        .arguments = daemon_arguments,
        .context = daemon,
        .ready = on_ready,
        .ended = on_ended,
    };
    struct fault fault;
    if (daemon->failures)
        log_info("restarting %s", daemon->name);
    daemon->started_ms = uv_now(timer->loop);
    daemon->child = launcher_child_spawn(timer->loop, &options, &fault);
    if (!daemon->child) {
        log_error("%s", fault.message);
        restart_later(daemon);
    }
}

static int supervise(void)
{
    struct launcher launcher = { .running = ARRAY_LEN(daemon_names) };
    uv_loop_init(&launcher.loop);
    launcher.service = service_open(&launcher.loop, stop_all, &launcher);
    for (size_t i = 0; i < ARRAY_LEN(daemon_names); i++) {
        struct daemon *daemon = &launcher.daemons[i];
        *daemon = (struct daemon){ .launcher = &launcher, .name = daemon_names[i] };
        uv_timer_init(&launcher.loop, &daemon->timer);
        daemon->timer.data = daemon;
        uv_timer_start(&daemon->timer, on_start_due, 0, 0);
    }
    uv_run(&launcher.loop, UV_RUN_DEFAULT);
    uv_loop_close(&launcher.loop);
    return launcher.status;
}

static void on_checked(void *context, int status, int signal_number)
{
    *(bool *)context = status == 0 && signal_number == 0;
}

/* Each daemon checks what only it understands, and says for itself what is wrong. */
static bool check_daemons(const struct config *config, struct fault *fault)
{
    uv_loop_t loop;
    uv_loop_init(&loop);
    bool passed = true;
    for (size_t i = 0; passed && i < ARRAY_LEN(daemon_names); i++) {
        const struct launcher_child_options options = {
            .name = daemon_names[i],
            .arguments = daemon_arguments,
            .quiet = true,
            .context = &passed,
            .ended = on_checked,
        };
        fault_format(fault, FAULT_INVALID_INPUT, "%s would not start with %s", daemon_names[i],
                     config->path);
        passed = launcher_child_spawn(&loop, &options, fault) != NULL;
        uv_run(&loop, UV_RUN_DEFAULT);
    }
    uv_loop_close(&loop);
    return passed;
}

int launcher_main(int argc, char **argv)
{
    static const struct program program = {
        .name = "elxmqttbroker",
        .summary = "Runs the MQTT broker (brokerd) and its dashboard and API (adminsrv).",
        .check = check_daemons,
        .only_supervises = true,
    };
    /* The daemons are beside the launcher, so they find the same default config.json. */
    daemon_arguments = argv + 1;
    int status;
    struct config *config = startup_begin(&program, argc, argv, &status);
    if (config)
        status = supervise();
    config_free(config);
    return status;
}

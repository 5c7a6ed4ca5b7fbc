/* Start-up and shutdown. The main thread only waits for the order to stop: requests run on their
 * connections' threads, and the monitor on its own. */
#include "adminsrv/adminsrv.h"

#include <stdlib.h>
#include <uv.h>

#include "adminsrv/account/account.h"
#include "adminsrv/api/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/db/db.h"
#include "adminsrv/db/events.h"
#include "adminsrv/http/caller.h"
#include "adminsrv/http/server.h"
#include "adminsrv/http/stream.h"
#include "adminsrv/monitor/monitor.h"
#include "adminsrv/monitor/problems.h"
#include "adminsrv/monitor/timeline.h"
#include "adminsrv/provision/provision.h"
#include "adminsrv/state/state.h"
#include "common/daemon/service.h"
#include "common/daemon/startup.h"
#include "common/platform/os.h"
#include "common/text/log.h"

struct run {
    struct adm_app app;
    uv_loop_t loop;
    struct service *service;
    struct adm_provision *provision;
    struct adm_server *server;
    int status;
};

static bool app_open(struct adm_app *app, struct fault *fault)
{
    app->state = adm_state_open(app->config, fault);
    app->db = app->state ? adm_db_open(app->config->data_dir, fault) : NULL;
    if (!app->db)
        return false;
    uv_mutex_init(&app->backup_lock);
    adm_caller_name_cookie(app);
    app->problems = adm_problems_new();
    app->events = adm_events_new(app->db);
    app->timeline = adm_timeline_new(app->db);
    app->account = adm_account_new(app->config, app->state, app->db);
    app->monitor = adm_monitor_start(app);
    return true;
}

static void app_close(struct adm_app *app)
{
    if (app->db) {
        adm_monitor_stop(app->monitor);
        adm_account_free(app->account);
        adm_timeline_free(app->timeline);
        adm_events_free(app->events);
        adm_problems_free(app->problems);
        uv_mutex_destroy(&app->backup_lock);
        adm_db_close(app->db);
    }
    adm_state_close(app->state);
}

static void stop(void *context)
{
    struct run *run = context;
    if (!run->service)
        return;
    if (run->server) {
        adm_monitor_collect_last(run->app.monitor);
        adm_streams_drain(&run->app);
    }
    adm_server_close(run->server);
    service_close(run->service);
    run->service = NULL;
}

static void fail(void *context, const struct fault *fault)
{
    struct run *run = context;
    run->status = startup_fail(fault);
    stop(run);
}

static bool check(const struct config *config, struct fault *fault)
{
    return adm_db_check(config->data_dir, fault) && adm_provision_check(config, fault);
}

int adm_main(int argc, char **argv)
{
    static const struct program program = {
        .name = "adminsrv",
        .summary = "The dashboard, REST API and ctl socket of elxmqttbroker.",
        .check = check,
    };
    os_use_one_heap();
    struct run run = { .status = EXIT_SUCCESS };
    struct config *config = startup_begin(&program, argc, argv, &run.status);
    if (!config)
        return run.status;
    run.status = EXIT_SUCCESS;
    run.app.config = config;
    run.app.routes = adm_routes;
    run.app.route_parameters = adm_route_parameters;
    uv_loop_init(&run.loop);
    run.service = service_open(&run.loop, stop, &run);

    struct fault fault;
    if (app_open(&run.app, &fault) && adm_provision_start(&run.app, &run.provision, &fault))
        run.server = adm_server_open(&run.loop, &run.app, fail, &run, &fault);
    if (run.server)
        service_ready(run.service);
    else
        fail(&run, &fault);
    uv_run(&run.loop, UV_RUN_DEFAULT);

    adm_provision_stop(run.provision);
    app_close(&run.app);
    uv_loop_close(&run.loop);
    config_free(config);
    if (run.status == EXIT_SUCCESS)
        log_info("stopped");
    return run.status;
}

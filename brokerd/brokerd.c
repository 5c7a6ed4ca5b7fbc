/* Starting and stopping brokerd's parts, in the order in which they need each other. */
#include "brokerd/brokerd.h"

#include <stdlib.h>

#include "brokerd/auth/auth.h"
#include "brokerd/bridge/bridge.h"
#include "brokerd/cluster/cluster.h"
#include "brokerd/control/config/cluster.h"
#include "brokerd/control/config/state.h"
#include "brokerd/control/control.h"
#include "brokerd/control/operations.h"
#include "brokerd/control/status/events.h"
#include "brokerd/core/store.h"
#include "brokerd/driver.h"
#include "brokerd/history/history.h"
#include "brokerd/sink/sinks.h"
#include "common/daemon/service.h"
#include "common/daemon/startup.h"
#include "common/platform/os.h"

/* The launcher and systemd start it again, and it then loads a snapshot. (EX_TEMPFAIL.) */
enum { EXIT_RELOAD = 75 };

struct daemon {
    struct bk_driver driver;
    struct service *service;
    int status;
};

static char *store_path(const struct config *config)
{
    return mem_printf("%s/broker.db", config->data_dir);
}

static bool check(const struct config *config, struct fault *fault)
{
    char *path = store_path(config);
    bool ok = (config_in_cluster(config) || bk_cluster_check_single(config, fault)) &&
              bk_state_check(config, fault) &&
              (!config->persistence || bk_store_check(path, fault));
    free(path);
    return ok;
}

static bool restore(struct bk_driver *driver, struct fault *fault)
{
    struct bk_broker *broker = &driver->broker;
    struct bk_core *core = broker->core;
    char *path = store_path(broker->config);
    if (broker->cluster)
        bk_cluster_enable(broker->cluster);
    bk_core_begin_restore(core, &driver->journal);
    bk_broker_wake(broker);
    broker->store = bk_store_open(broker->loop, path, &driver->journal, &bk_driver_store_handler,
                                  driver, fault);
    free(path);
    if (!broker->store) {
        bk_core_abandon_restore(core);
        return false;
    }
    bk_broker_wake(broker);
    bk_core_finish_restore(core);
    struct bk_stats stats = bk_core_stats(core);
    const struct log_field counts[] = {
        LOG_NUMBER("retained", stats.retained_messages),
        LOG_NUMBER("sessions", stats.offline),
        LOG_NUMBER("subscriptions", stats.subscriptions),
        LOG_NUMBER("delayed", stats.delayed_messages),
    };
    log_fields(LOG_LEVEL_INFO, "state restored", counts, ARRAY_LEN(counts));
    return true;
}

/* The half of a start that opens users.json and broker.db. A node must first wait for them. */
static bool serve(struct bk_driver *driver, struct fault *fault)
{
    struct bk_broker *broker = &driver->broker;
    broker->state = bk_state_open(broker, fault);
    if (!broker->state || (broker->config->persistence && !restore(driver, fault)))
        return false;
    broker->net = bk_net_open(broker->loop, broker->config, broker->io_threads,
                              &bk_driver_net_handler, driver, fault);
    if (!broker->net)
        return false;
    broker->bridges = bk_bridges_new(broker);
    if (!bk_state_start(broker->state, fault))
        return false;
    bk_operations_open(broker);
    bk_core_report(broker->core, &(struct bk_event){ .type = EVENT_SYSTEM,
                                                     .reason = REASON_BROKER_STARTED,
                                                     .detail = "version " ELX_VERSION });
    if (broker->cluster)
        bk_cluster_follow(broker->cluster);
    return true;
}

/* Also undoes a start that failed half-way. */
static void stop(void *context)
{
    struct daemon *daemon = context;
    struct bk_broker *broker = &daemon->driver.broker;
    bool served = broker->jobs != NULL;
    bk_control_close(broker->control);
    bk_operations_close(broker);
    bk_bridges_close(broker->bridges);
    bk_sinks_stop(broker->sinks);
    bk_driver_dismiss(&daemon->driver);
    bk_history_close(broker);
    bk_sinks_close(broker->sinks);
    broker->sinks = NULL;
    if (!bk_driver_stop(&daemon->driver)) {
        log_error("the last changes could not be written to broker.db; none was acknowledged");
        daemon->status = daemon->status ? daemon->status : EXIT_FAILURE;
    }
    bk_cluster_close(broker->cluster);
    broker->cluster = NULL;
    if (served)
        bk_control_leave_events(broker);
    if (broker->events)
        bk_events_free(broker->events);
    if (broker->net)
        bk_net_close(broker->net);
    bk_auth_close(broker->auth);
    bk_state_close(broker->state);
    service_close(daemon->service);
}

static void on_stop_request(void *context)
{
    struct daemon *daemon = context;
    if (daemon->driver.broker.cluster)
        bk_cluster_leave(daemon->driver.broker.cluster);
    else
        stop(daemon);
}

static void on_failed(void *context, const struct fault *fault, bool restart)
{
    struct daemon *daemon = context;
    if (restart)
        log_warn("%s; restarting, to load a snapshot", fault->message);
    daemon->status = restart ? EXIT_RELOAD : startup_fail(fault);
    stop(daemon);
}

static void on_prepared(void *context)
{
    struct daemon *daemon = context;
    struct fault fault;
    if (!serve(&daemon->driver, &fault))
        on_failed(daemon, &fault, false);
}

static bool start(struct daemon *daemon, struct fault *fault)
{
    const struct bk_cluster_owner owner = { on_prepared, stop, on_failed, daemon };
    struct bk_broker *broker = &daemon->driver.broker;
    broker->auth = bk_auth_open(broker->loop);
    if (!bk_driver_start(&daemon->driver, fault))
        return false;
    broker->control = bk_control_open(broker, fault);
    if (!broker->control)
        return false;
    if (!config_in_cluster(broker->config))
        return bk_cluster_check_single(broker->config, fault) && serve(&daemon->driver, fault);
    broker->cluster = bk_cluster_open(broker, &bk_state_cluster_handler, &owner, fault);
    return broker->cluster != NULL;
}

int bk_main(int argc, char **argv)
{
    static const struct program program = {
        .name = "brokerd",
        .summary = "Serves MQTT: sockets, sessions, rights, rules, bridges and storage.",
        .check = check,
    };
    os_reserve_little();
    os_return_large_blocks();
    struct daemon daemon = { 0 };
    struct config *config = startup_begin(&program, argc, argv, &daemon.status);
    if (!config)
        return daemon.status;

    uv_loop_t *loop = uv_default_loop();
    daemon.driver.broker = (struct bk_broker){ .loop = loop, .config = config };
    daemon.service = service_open(loop, on_stop_request, &daemon);
    struct fault fault;
    if (start(&daemon, &fault)) {
        daemon.status = EXIT_SUCCESS;
        service_ready(daemon.service);
    } else {
        daemon.status = startup_fail(&fault);
        stop(&daemon);
    }
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
    config_free(config);
    if (daemon.status == EXIT_SUCCESS)
        log_info("stopped");
    return daemon.status;
}

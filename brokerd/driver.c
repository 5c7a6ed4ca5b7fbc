#include "brokerd/driver.h"

#include "brokerd/auth/auth.h"
#include "brokerd/cluster/cluster.h"
#include "brokerd/core/configure.h"
#include "brokerd/core/connection.h"
#include "brokerd/core/store.h"
#include "brokerd/presence/presence.h"
#include "common/base/clock.h"
#include "common/config/config.h"
#include "common/platform/os.h"

enum {
    IDLE_CHECK_MS = BK_LONGEST_SLEEP_MS,
    QUIET_ACTIVITY = 500,   /* packets, stored changes and KiB between two idle checks */
    RELEASES_PER_BURST = 3, /* the free list and the events let go of theirs a little later */
};

static void io_wake(void *broker)
{
    bk_broker_wake(broker);
}

static struct bk_core *awake_core(void *context)
{
    struct bk_driver *driver = context;
    bk_broker_wake(&driver->broker);
    return driver->broker.core;
}

static size_t io_write(void *conn, const struct bytes *parts, size_t count)
{
    return bk_conn_write(conn, parts, count);
}

static bool io_borrows(void *conn)
{
    return bk_conn_borrows(conn);
}

static void io_lend(void *conn, const struct bytes *parts, size_t count, void *loan, size_t cost)
{
    bk_conn_lend(conn, parts, count, loan, cost);
}

static bool io_has_loans(void *conn)
{
    return bk_conn_has_loans(conn);
}

static void io_settle(void *context)
{
    const struct bk_broker *broker = context;
    if (broker->net)
        bk_net_settle(broker->net);
}

static void io_pause(void *conn, bool paused)
{
    bk_conn_pause(conn, paused);
}

static void io_close(void *conn)
{
    bk_conn_close(conn);
}

static struct bytes io_certificate_name(void *conn)
{
    return bk_conn_certificate_name(conn);
}

static void io_got_connect(void *conn)
{
    bk_conn_got_connect(conn);
}

static struct bytes io_certificate_id(void *conn)
{
    return bk_conn_certificate_id(conn);
}

static bool io_revoked(void *context, struct bytes certificate_id)
{
    const struct bk_broker *broker = context;
    return broker->net && bk_net_certificate_revoked(broker->net, certificate_id);
}

static uint64_t io_connection_bytes(void *context)
{
    const struct bk_broker *broker = context;
    return broker->net ? bk_net_memory_bytes(broker->net) : 0;
}

static void io_presence_changed(void *context, const struct bk_presence_change *change)
{
    const struct bk_broker *broker = context;
    bk_presence_changed(broker->presence, change,
                        bk_conn_entrance_port(broker->config, change->entrance));
}

static void on_received(void *user, struct bytes data)
{
    bk_connection_received(user, data);
}

static void on_writable(void *user)
{
    bk_connection_writable(user);
}

static void on_closed(void *user, enum reason why, const char *detail)
{
    bk_connection_lost(user, why, detail);
}

static void *on_accepted(void *context, struct bk_conn *conn)
{
    return bk_connection_open(awake_core(context), conn, bk_conn_peer(conn),
                              bk_conn_entrance(conn));
}

static void on_returned(void *context, void *user, void *loan, size_t sent)
{
    const struct bk_driver *driver = context;
    bk_connection_returned(driver->broker.core, user, loan, sent);
}

static void on_report(void *context, enum event_type type, enum reason why,
                      const struct address *peer, const char *detail)
{
    const struct bk_driver *driver = context;
    if (driver->broker.core)
        bk_core_report(
            awake_core(context),
            &(struct bk_event){ .type = type, .reason = why, .peer = peer, .detail = detail });
}

static void on_awake(void *context)
{
    struct bk_driver *driver = context;
    if (driver->broker.core)
        bk_broker_wake(&driver->broker);
}

static bool is_revoked(void *net, enum bk_source source, const struct bk_login *client)
{
    (void)source;
    return bk_net_certificate_revoked(net, client->certificate_id);
}

static void on_revocations_changed(void *context)
{
    const struct bk_driver *driver = context;
    if (driver->broker.core)
        bk_core_disconnect_if(awake_core(context), is_revoked, driver->broker.net,
                              REASON_CLIENT_CERTIFICATE_REVOKED);
}

const struct bk_net_handler bk_driver_net_handler = {
    .conn = { on_received, on_writable, on_closed },
    .accepted = on_accepted,
    .returned = on_returned,
    .report = on_report,
    .awake = on_awake,
    .revocations_changed = on_revocations_changed,
};

static void on_loaded(void *context, const struct bk_record *record)
{
    const struct bk_driver *driver = context;
    bk_core_restore(driver->broker.core, record);
}

static void on_replaced(void *context, const char *detail)
{
    const struct bk_driver *driver = context;
    struct bk_core *core = awake_core(context);
    if (driver->broker.cluster)
        bk_cluster_discard_store(driver->broker.cluster);
    if (driver->broker.store)
        bk_core_store_everything(core);
    else
        bk_core_abandon_restore(core);
    on_report(context, EVENT_SYSTEM, REASON_STORE_CORRUPT, NULL, detail);
}

static void on_progressed(void *context, const char *detail)
{
    struct bk_driver *driver = context;
    driver->broker.store_failing = driver->journal.failing;
    bytes_copy_text(driver->broker.store_error, sizeof driver->broker.store_error,
                    bytes_str(driver->journal.failing ? detail : NULL));
    bk_core_store_progressed(awake_core(driver), detail);
}

const struct bk_store_handler bk_driver_store_handler = { on_loaded, on_replaced, on_progressed };

/* The timer only has to wake the loop. */
static void on_alarm(uv_timer_t *alarm)
{
    CONTAINER_OF(alarm, struct bk_driver, alarm)->alarm_ms = BK_NEVER;
}

/* The allocator keeps what a burst made it take. Asking for that back walks the whole heap, so it
 * is done only in the first quiet moments afterwards, and never for more than 0.5% of the time. */
static void on_idle_check(uv_timer_t *timer)
{
    struct bk_driver *driver = CONTAINER_OF(timer, struct bk_driver, idle_check);
    struct bk_stats stats = bk_core_stats(driver->broker.core);
    uint64_t activity = stats.received.packets + driver->journal.written +
                        (stats.received.bytes + stats.sent.bytes) / 1024;
    bool quiet = activity - driver->activity < QUIET_ACTIVITY;
    driver->activity = activity;
    int64_t now_ms = clock_monotonic_ms();
    if (!quiet) {
        driver->releases_left = RELEASES_PER_BURST;
    } else if (driver->releases_left && now_ms >= driver->next_release_ms) {
        driver->releases_left--;
        os_release_memory();
        driver->next_release_ms = now_ms + (clock_monotonic_ms() - now_ms) * 200;
    }
}

static void on_turn_end(uv_prepare_t *handle)
{
    struct bk_driver *driver = CONTAINER_OF(handle, struct bk_driver, turn_end);
    struct bk_core *core = awake_core(driver);
    int64_t due_ms = bk_core_flush(core);
    if (driver->broker.cluster)
        bk_cluster_flush(driver->broker.cluster);
    if (driver->broker.net)
        bk_net_flush(driver->broker.net);
    if (driver->broker.store)
        bk_store_submit(driver->broker.store);
    /* An alarm that comes too early does no harm, so it is only ever brought forward. */
    if (due_ms < driver->alarm_ms) {
        driver->alarm_ms = due_ms;
        uint64_t wait_ms =
            due_ms > bk_core_now_ms(core) ? (uint64_t)(due_ms - bk_core_now_ms(core)) : 0;
        uv_update_time(driver->broker.loop);
        uv_timer_start(&driver->alarm, on_alarm, wait_ms, 0);
    }
}

bool bk_driver_start(struct bk_driver *driver, struct fault *fault)
{
    struct bk_broker *broker = &driver->broker;
    uint64_t id;
    /* OpenSSL's generator would bring 2 MiB of that library into a broker that has no TLS. */
    if (uv_random(NULL, NULL, &id, sizeof id, 0, NULL) != 0)
        return fault_set(fault, FAULT_UNAVAILABLE, "the system gives no random numbers");
    struct bk_authenticator auth = bk_auth_authenticator(broker->auth);
    struct bk_io io = { .write = io_write,
                        .pause = io_pause,
                        .close = io_close,
                        .certificate_name = io_certificate_name,
                        .wake = io_wake,
                        .got_connect = io_got_connect,
                        .certificate_id = io_certificate_id,
                        .revoked = io_revoked,
                        .presence_changed = io_presence_changed,
                        .connection_bytes = io_connection_bytes,
                        .clock_synchronized = os_clock_synchronized,
                        .context = broker };
    broker->io_threads = bk_net_threads_for(broker->config);
    if (broker->io_threads) {
        io.borrows = io_borrows;
        io.lend = io_lend;
        io.has_loans = io_has_loans;
        io.settle = io_settle;
    }
    broker->events = bk_events_new();
    broker->core = bk_core_new(&io, &auth, broker->events, id >> 1 | 1);
    broker->presence = bk_presence_new(
        broker->core, config_in_cluster(broker->config) ? broker->config->cluster.node : NULL);
    bk_core_set_machine_memory(broker->core, os_memory_limit_bytes());
    bk_core_set_thread_memory(broker->core, (uint64_t)broker->io_threads * BK_IO_THREAD_BYTES);
    bk_core_start_clock(broker->core, clock_monotonic_ms(), clock_utc_ms(), os_boot());

    driver->alarm_ms = BK_NEVER;
    driver->releases_left = 1; /* for what the start itself takes */
    uv_timer_init(broker->loop, &driver->alarm);
    uv_timer_init(broker->loop, &driver->idle_check);
    uv_timer_start(&driver->idle_check, on_idle_check, IDLE_CHECK_MS, IDLE_CHECK_MS);
    uv_prepare_init(broker->loop, &driver->turn_end);
    uv_prepare_start(&driver->turn_end, on_turn_end);
    return true;
}

void bk_driver_dismiss(struct bk_driver *driver)
{
    struct bk_broker *broker = &driver->broker;
    if (!broker->core)
        return;
    bk_core_stop(awake_core(driver));
    bk_presence_free(broker->presence);
    broker->presence = NULL;
}

bool bk_driver_stop(struct bk_driver *driver)
{
    struct bk_broker *broker = &driver->broker;
    if (!broker->core)
        return true;
    /* Acknowledgements that were waiting for the disk go out ahead of each DISCONNECT. */
    bool stored = !broker->store || bk_store_close(broker->store);
    broker->store = NULL;
    if (stored)
        driver->journal.committed = driver->journal.written;
    bk_core_flush(broker->core);
    io_settle(broker);

    bk_core_free(broker->core);
    broker->core = NULL;
    buf_deinit(&driver->journal.pending);
    uv_close((uv_handle_t *)&driver->turn_end, NULL);
    uv_close((uv_handle_t *)&driver->alarm, NULL);
    uv_close((uv_handle_t *)&driver->idle_check, NULL);
    return stored;
}

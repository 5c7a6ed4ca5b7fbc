#include "tests/fuzz/world.h"

#include "brokerd/bridge/bridge.h"
#include "brokerd/core/configure.h"
#include "brokerd/rules/rules.h"

struct world world;

STAND_IN(log_printf);
void __wrap_log_printf(enum log_level level, const char *format, ...)
{
    (void)format;
    world.warnings += level >= LOG_LEVEL_WARN;
}

STAND_IN(bk_broker_wake);
void __wrap_bk_broker_wake(struct bk_broker *broker)
{
    (void)broker;
}

/* The script decides how it ends. */
STAND_IN(bk_net_dial);
struct bk_conn *__wrap_bk_net_dial(struct bk_net *net, const struct bk_dial_target *target,
                                   const struct bk_dial_handler *handler, void *context)
{
    (void)net, (void)target;
    world.dial = handler;
    world.dial_context = context;
    return context;
}

STAND_IN(bk_conn_close);
void __wrap_bk_conn_close(struct bk_conn *conn)
{
    if (conn == world.dial_context)
        world.dial = NULL;
    else
        world.guests[BRIDGE_GUEST].stream = NULL;
}

STAND_IN(bk_conn_pause);
void __wrap_bk_conn_pause(struct bk_conn *conn, bool paused)
{
    rig_pause(conn, paused);
}

STAND_IN(bk_conn_peer);
const struct address *__wrap_bk_conn_peer(const struct bk_conn *conn)
{
    static const struct address nowhere;
    (void)conn;
    return &nowhere;
}

const void *world_section(enum section section, const char *text)
{
    struct fault fault;
    struct json_object *json = fuzz_json(text);
    const void *model = section_read(section, json, "", &fault);
    json_object_put(json);
    REQUIRE(model);
    return model;
}

void world_set_rules(bool has_rules)
{
    static const void *rewrite;
    static const void *autosubscribe;
    static const void *limits;
    if (!rewrite) {
        rewrite = world_section(
            SECTION_REWRITE, "[{\"action\":\"all\",\"filter\":\"old/#\",\"regex\":\"^old/(.*)$\","
                             "\"destination\":\"$1\"},"
                             "{\"action\":\"all\",\"filter\":\"b/"
                             "#\",\"regex\":\"(.)$\",\"destination\":\"%u/$1\"}]");
        autosubscribe = world_section(SECTION_AUTOSUBSCRIBE,
                                      "[{\"filter\":\"%c/#\",\"qos\":1,\"noLocal\":true},"
                                      "{\"filter\":\"$share/%u/a\",\"qos\":2}]");
        limits = world_section(
            SECTION_LIMITS, "[{\"filter\":\"a/b\",\"messagesPerSecond\":1,\"scope\":\"user\"},"
                            "{\"filter\":\"a/c\",\"messagesPerSecond\":2,\"scope\":\"connection\"},"
                            "{\"filter\":\"+/b\",\"messagesPerSecond\":0.5,\"scope\":\"broker\"}]");
    }
    world.has_rules = has_rules;
    bk_core_set_rules(world.rig.core,
                      has_rules ? bk_rules_new(rewrite, autosubscribe, limits) : NULL);
}

void world_set_bridges(const struct bridge_configs *configs)
{
    struct fault fault;
    world.bridges = configs;
    struct bk_bridges_change *change = bk_bridges_prepare(world.broker.bridges, configs, &fault);
    REQUIRE(change);
    bk_bridges_switch(world.broker.bridges, change);
}

static void hasten(uv_handle_t *handle, void *context)
{
    (void)context;
    uv_timer_t *timer = (uv_timer_t *)handle;
    if (handle->type == UV_TIMER && uv_is_active(handle))
        uv_timer_start(timer, timer->timer_cb, 0, uv_timer_get_repeat(timer));
}

void world_fire_timers(void)
{
    uv_walk(world.broker.loop, hasten, NULL);
    uv_run(world.broker.loop, UV_RUN_NOWAIT);
}

static void land(struct buf *changes)
{
    REQUIRE(bk_overlay_add(&world.rig.disk, buf_bytes(changes)));
    buf_deinit(changes);
}

void world_advance_store(void)
{
    struct bk_journal *journal = &world.rig.journal;
    rig_flush(&world.rig);
    if (world.batch.len)
        journal->committed = world.batch_end;
    land(&world.batch);
    journal->writing_bytes = 0;
    journal->failing = false;
    bk_core_store_progressed(world.rig.core, NULL);
    rig_flush(&world.rig);

    world.batch = journal->pending;
    world.batch_end = journal->written;
    journal->pending = (struct buf){ 0 };
}

void world_commit(void)
{
    land(&world.batch);
    world.rig.journal.writing_bytes = 0;
    rig_commit(&world.rig);
}

void world_replace_store(void)
{
    struct bk_overlay copy = { 0 };
    land(&world.batch);
    land(&world.rig.journal.pending);
    keep_what_memory_lacks(&world.rig, &copy);
    bk_overlay_deinit(&world.rig.disk);
    world.rig.disk = copy;
    bk_core_store_everything(world.rig.core);
    /* The rig's disk is an overlay over nothing, in which only a create and its delete cancel. */
    struct buf creates = { 0 };
    struct bytes written = buf_bytes(&world.rig.journal.pending);
    for (struct bk_change change; bk_change_read(&written, &change);) {
        change.action = BK_ACTION_CREATE;
        bk_change_write(&creates, &change);
    }
    world.rig.journal.pending.len = 0;
    land(&creates);
}

static void stay_awake(void *context)
{
    (void)context;
}

static void prepare(struct rig *rig)
{
    rig->core->base.io.write = guest_write;
    rig->core->base.io.wake = stay_awake;
    rig->core->base.auth = logins_authenticator;
    bk_core_configure(rig->core, &world.settings);
    world_set_rules(world.has_rules);
}

static void start(void)
{
    rig_start(&world.rig);
    world.broker.core = world.rig.core;
    world.broker.events = world.rig.events;
    world.broker.bridges = bk_bridges_new(&world.broker);
    if (world.bridges)
        world_set_bridges(world.bridges);
}

static void close_bridges(void)
{
    bk_bridges_close(world.broker.bridges);
    uv_run(world.broker.loop, UV_RUN_DEFAULT);
}

void world_start(struct bytes changes)
{
    REQUIRE(uv_os_setenv("CMOCKA_TEST_ABORT", "1") == 0); /* the rig's checks are cmocka's */
    world = (struct world){ .rig.prepare = prepare, .broker.loop = uv_default_loop() };
    broker_settings_init(&world.settings);
    world.settings.allow_anonymous = true;
    world.settings.anonymous_acl = acl_ref(logins_restricted_acl());
    REQUIRE(bk_overlay_add(&world.rig.disk, changes));
    start();
}

void world_restart(bool cleanly)
{
    rig_flush(&world.rig);
    close_bridges();
    if (cleanly) {
        bk_core_stop(world.rig.core);
        land(&world.batch);
        land(&world.rig.journal.pending);
    }
    buf_deinit(&world.batch);
    rig_crash(&world.rig);
    world.warnings = 0;
    start();
    REQUIRE(world.warnings == 0);
}

void world_end(void)
{
    struct bk_core *core = world.rig.core;
    close_bridges();
    for (size_t i = 0; i < GUESTS; i++)
        guest_leave(&world.guests[i]);

    /* Those that left behind packets which had to wait are gone once those have been handled. */
    while (core->clients.timers.count || core->tasks.count) {
        logins_finish();
        world_commit();
        rig_pass(&world.rig, 3600 * 1000);
    }
    assert_all_given_back(&world.rig);
    REQUIRE(!core->clients.dirty.first && !core->clients.awaiting_store.first &&
            !world.logins.first);
    REQUIRE(core->accounts.addresses.count + core->router.replays.count == 0);
    REQUIRE(core->sessions.timers.count + core->router.retained.timers.count == 0);
    rig_end(&world.rig);
    buf_deinit(&world.batch);
    broker_settings_deinit(&world.settings);
}

#include "brokerd/store/schema.h"
#include "brokerd/store/store.h"
#include "brokerd/store/test_disk.h"

enum { TICK_MS = 20, PATIENCE_MS = 30000 };

/* Plays the core's part. */
static struct core {
    uv_loop_t loop;
    uv_timer_t tick;
    struct bk_journal journal;
    struct bk_store *store;
    struct model model;
    int replacements;
    struct fault told;
} core;

static void on_loaded(void *context, const struct bk_record *record)
{
    (void)context;
    (void)record;
}

static void on_replaced(void *context, const char *detail)
{
    (void)context;
    core.replacements++;
    core.journal.rewriting = true;
    fault_format(&core.told, FAULT_UNAVAILABLE, "%s", detail);
    for (size_t kind = 0; kind < BK_RECORD_KIND_COUNT; kind++)
        for (size_t i = 0; i < MODEL_IDS; i++) {
            struct bk_record record = model_record(kind, i, core.model.versions[kind][i]);
            if (core.model.versions[kind][i])
                bk_journal_create(&core.journal, &record);
        }
    core.journal.rewriting = false;
}

static void on_progressed(void *context, const char *detail)
{
    (void)context;
    assert_int_equal(core.journal.failing, detail != NULL);
    if (detail)
        fault_format(&core.told, FAULT_UNAVAILABLE, "%s", detail);
}

static void on_tick(uv_timer_t *timer)
{
    (void)timer;
}

static void start(enum durability durability)
{
    static const struct bk_store_handler handler = { on_loaded, on_replaced, on_progressed };
    core = (struct core){ 0 };
    test_random_seed(7);
    assert_int_equal(uv_loop_init(&core.loop), 0);
    uv_timer_init(&core.loop, &core.tick);
    uv_timer_start(&core.tick, on_tick, TICK_MS, TICK_MS);
    core.store = bk_store_open(&core.loop, disk.path, &core.journal, &handler, NULL, &core.told);
    assert_non_null(core.store);
    bk_store_set_durability(core.store, durability);
}

static bool stop(void)
{
    bool saved = bk_store_close(core.store);
    uv_close((uv_handle_t *)&core.tick, NULL);
    uv_run(&core.loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&core.loop), 0);
    return saved;
}

static void change(size_t count)
{
    model_change(&core.model, &core.journal, count, 30);
    core.journal.awaited = core.journal.written;
    bk_store_submit(core.store);
}

static void await(bool (*condition)(void))
{
    uint64_t deadline = uv_now(&core.loop) + PATIENCE_MS;
    while (!condition()) {
        assert_true(uv_now(&core.loop) < deadline);
        bk_store_submit(core.store);
        uv_run(&core.loop, UV_RUN_ONCE);
    }
}

static bool all_committed(void)
{
    return core.journal.committed == core.journal.written && !core.journal.failing;
}

static bool failing(void)
{
    return core.journal.failing;
}

static bool on_the_platter(void)
{
    return disk_holds_after_power_cut(&core.model);
}

static void at_power_what_is_reported_is_on_the_platter(void **state)
{
    (void)state;
    start(DURABILITY_POWER);
    for (int round = 0; round < 20; round++) {
        change(20);
        change(20);
        await(all_committed);
        assert_int_equal(core.journal.writing_bytes, 0);
        assert_true(on_the_platter());
    }
    assert_true(stop());
}

static bool all_written(void)
{
    return !core.journal.pending.len && !core.journal.writing_bytes;
}

static void at_power_only_what_is_awaited_is_synced(void **state)
{
    (void)state;
    start(DURABILITY_POWER);
    change(20);
    await(all_committed);
    uint64_t committed = core.journal.committed;
    model_change(&core.model, &core.journal, 20, 30);
    await(all_written);
    assert_false(on_the_platter());
    assert_int_equal(core.journal.committed, committed);

    core.journal.awaited = core.journal.written;
    await(all_committed);
    assert_true(on_the_platter());
    assert_true(stop());
}

static void at_crash_steady_commits_do_not_put_off_the_sync(void **state)
{
    (void)state;
    start(DURABILITY_CRASH);
    change(20);
    await(all_committed);
    for (uint64_t deadline = uv_now(&core.loop) + PATIENCE_MS; !on_the_platter();) {
        assert_true(uv_now(&core.loop) < deadline);
        bk_journal_delete(&core.journal, BK_RECORD_RETAINED, MODEL_IDS);
        core.journal.awaited = core.journal.written;
        await(all_committed);
    }
    assert_true(stop());
}

static void failed_writes_are_retried_in_order(void **state)
{
    (void)state;
    start(DURABILITY_POWER);
    change(100);
    await(all_committed);
    uint64_t committed = core.journal.committed;
    disk.writes_left = 1;
    change(100);
    await(failing);
    change(100);
    assert_non_null(strstr(core.told.message, "disk is full"));
    assert_int_equal(core.journal.committed, committed);

    disk_heal();
    await(all_committed);
    assert_true(on_the_platter());
    assert_true(stop());
}

static void a_failed_sync_is_reported_and_made_good(void **state)
{
    (void)state;
    start(DURABILITY_CRASH);
    change(100);
    await(all_committed);
    change(100);
    disk.syncs_left = 0;
    change(100);
    await(failing);
    disk_heal();
    await(all_committed);
    change(100);
    await(on_the_platter);
    assert_true(stop());
}

static bool answered(void)
{
    return core.journal.reads.answered;
}

static bool reads_a_message(void)
{
    size_t i = 0;
    while (!core.model.versions[BK_RECORD_MESSAGE][i])
        assert_true(++i < MODEL_IDS);
    struct bk_reads *reads = &core.journal.reads;
    *BUF_PUSH(&reads->list, struct bk_read) =
        (struct bk_read){ .kind = BK_RECORD_MESSAGE,
                          .id = model_record(BK_RECORD_MESSAGE, i, 1).id };
    await(answered);
    bool done = BUF_ITEMS(&reads->list, struct bk_read)->done;
    bk_reads_clear(reads);
    return done;
}

static void reads_asked_before_a_failure_is_known_are_left_undone(void **state)
{
    (void)state;
    start(DURABILITY_CRASH);
    change(500);
    await(all_committed);
    assert_true(reads_a_message());
    disk.syncs_left = 0;
    change(1);
    await(failing);
    assert_true(reads_a_message());

    core.journal.failing = false; /* as it is until the writer's report arrives */
    assert_false(reads_a_message());
    disk_heal();
    await(all_committed);
    assert_true(reads_a_message());
    assert_true(stop());
}

static void closing_saves_what_is_left(void **state)
{
    (void)state;
    start(DURABILITY_CRASH);
    disk.writes_left = 0;
    change(100);
    await(failing);
    change(100);
    disk_heal();
    assert_true(stop());
    assert_true(on_the_platter());
}

static void closing_tells_when_it_could_not(void **state)
{
    (void)state;
    start(DURABILITY_CRASH);
    disk.writes_left = 0;
    change(100);
    assert_false(stop());
}

static bool replaced(void)
{
    return core.replacements > 0;
}

static void corruption_found_while_running_starts_a_new_file(void **state)
{
    (void)state;
    start(DURABILITY_CRASH);
    change(2000);
    await(all_committed);
    assert_true(stop());
    struct model kept = core.model;
    /* Page 2 is the pointer map, which loading does not need. */
    static const uint8_t zeros[BK_SCHEMA_PAGE_SIZE];
    disk_overwrite(disk.path, BK_SCHEMA_PAGE_SIZE, bytes_of(zeros, sizeof zeros));

    start(DURABILITY_CRASH);
    assert_false(replaced());
    core.model = kept;
    for (size_t i = 0; i < MODEL_IDS; i++) {
        if (core.model.versions[BK_RECORD_MESSAGE][i])
            bk_journal_delete(&core.journal, BK_RECORD_MESSAGE, model_id(i));
        core.model.versions[BK_RECORD_MESSAGE][i] = 0;
    }
    await(replaced);
    assert_non_null(strstr(core.told.message, "broker.db.corrupt-"));
    change(100);
    await(all_committed);
    assert_true(stop());
    assert_true(disk_file_holds(disk.path, &core.model));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DISK_TEST(at_power_what_is_reported_is_on_the_platter),
        DISK_TEST(at_power_only_what_is_awaited_is_synced),
        DISK_TEST(at_crash_steady_commits_do_not_put_off_the_sync),
        DISK_TEST(failed_writes_are_retried_in_order),
        DISK_TEST(a_failed_sync_is_reported_and_made_good),
        DISK_TEST(reads_asked_before_a_failure_is_known_are_left_undone),
        DISK_TEST(closing_saves_what_is_left),
        DISK_TEST(closing_tells_when_it_could_not),
        DISK_TEST(corruption_found_while_running_starts_a_new_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

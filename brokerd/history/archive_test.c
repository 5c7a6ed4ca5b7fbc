#include "brokerd/history/archive.h"

#include "common/history/files.h"
#include "common/platform/file.h"
#include "common/testing/test_directory.h"
#include "common/testing/test_random.h"
#include "proto-ipc/model/section.h"

#define MIB (UINT64_C(1) << 20)
#define START_MS INT64_C(1900000000000)
enum { HOUR_MS = 3600000 };

struct rig {
    struct bk_archive *archive;
    struct bk_history_batch batch;
    struct bk_archive_order order;
};

static void rig_init(struct rig *rig, const char *rules)
{
    struct fault fault;
    struct json_object *json = json_tokener_parse(rules);
    *rig = (struct rig){ .archive = bk_archive_new(HISTORY_DIRECTORY) };
    rig->order =
        (struct bk_archive_order){ .batch = &rig->batch,
                                   .rules = section_read(SECTION_HISTORY, json, "", &fault),
                                   .free_bytes = UINT64_MAX,
                                   .utc_ms = START_MS,
                                   .steady_ms = HOUR_MS };
    json_object_put(json);
}

static void rig_deinit(struct rig *rig)
{
    bk_archive_free(rig->archive);
    model_unref(rig->order.rules);
}

static void add(struct rig *rig, const char *topic, uint64_t id, int64_t time_ms,
                struct bytes payload)
{
    bk_history_batch_add(&rig->batch, &(struct bk_content){ .topic = bytes_str(topic),
                                                            .payload = payload,
                                                            .id = id,
                                                            .created_utc_ms = time_ms });
}

static struct bk_archive_outcome work(struct rig *rig)
{
    struct bk_archive_outcome outcome;
    bk_archive_work(rig->archive, &rig->order, &outcome);
    assert_true(outcome.written);
    bk_history_batch_deinit(&rig->batch);
    return outcome;
}

/* Times repeat and go back, and so do ids, as they do from one run of the broker to the next. */
static void what_comes_again_after_a_restart_is_stored_once(void **state)
{
    (void)state;
    enum { COUNT = 400 };
    int64_t times[COUNT];
    test_random_seed(21);
    for (int64_t i = 0, time_ms = START_MS; i < COUNT; times[i++] = time_ms)
        time_ms += i % 100 == 50 ? -777 : 1000 * (int64_t)test_random_below(3);

    uint64_t stored = 0;
    for (size_t done = 0; done < COUNT;) {
        struct rig rig;
        rig_init(&rig, test_random_below(2)
                           ? "[{'filter':'#','keepSeconds':900}]"
                           : "[{'filter':'#'},{'filter':'b','keepSeconds':999999}]");
        size_t next = done - test_random_below(done + 1) / 2;
        done += 1 + test_random_below(60);
        for (; next < done && next < COUNT; next++)
            add(&rig, next % 3 ? "a" : "b", next % 100, times[next], BYTES("1"));
        rig.order.close = test_random_below(2);
        stored += work(&rig).stored;
        rig_deinit(&rig);
    }
    assert_int_equal(stored, COUNT);
}

static void a_file_goes_when_its_last_message_is_due_and_the_clock_is_steady(void **state)
{
    (void)state;
    struct rig rig;
    rig_init(&rig, "[{'filter':'#','keepSeconds':3600}]");
    add(&rig, "a", 1, START_MS, BYTES("1"));
    add(&rig, "a", 2, START_MS + 5000, BYTES("2"));
    work(&rig);
    rig.order.utc_ms = START_MS + 5000 + HOUR_MS - 1;
    assert_int_equal(work(&rig).files, 1);
    rig.order.utc_ms++;
    rig.order.steady_ms = HOUR_MS / 16 - 1;
    assert_int_equal(work(&rig).files, 1);
    rig.order.steady_ms++;
    assert_int_equal(work(&rig).files, 0);
    rig_deinit(&rig);
}

static struct bk_archive_outcome add_megabytes(struct rig *rig, size_t count)
{
    static const uint8_t payload[MIB];
    static uint64_t id;
    while (count--)
        add(rig, "a", ++id, START_MS, bytes_of(payload, sizeof payload));
    return work(rig);
}

static void a_nearly_full_disk_stops_its_growth_but_does_not_erase_it(void **state)
{
    (void)state;
    struct fault fault;
    assert_true(file_make_directory(HISTORY_DIRECTORY, &fault));
    for (uint64_t serial = 1; serial <= 10; serial++) {
        char *path = history_path(HISTORY_DIRECTORY, (struct history_name){ serial, 3600 });
        assert_true(file_replace(path, BYTES("stands in for 20 MiB of messages"), &fault));
        assert_int_equal(truncate(path, 20 * MIB), 0);
        free(path);
    }
    struct rig rig;
    rig_init(&rig, "[{'filter':'#','keepSeconds':3600}]");
    rig.order.steady_ms = 0;
    rig.order.close = true;
    rig.order.free_bytes = 0;
    assert_int_equal(work(&rig).bytes, 200 * MIB);

    struct bk_archive_outcome outcome = add_megabytes(&rig, 9);
    assert_true(outcome.evicted && outcome.disk_is_tight);
    assert_in_range(outcome.bytes, 189 * MIB, 190 * MIB);
    assert_int_equal(work(&rig).bytes, outcome.bytes);

    rig.order.free_bytes = 512 * MIB;
    assert_false(add_megabytes(&rig, 20).evicted);
    rig_deinit(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_directory(what_comes_again_after_a_restart_is_stored_once),
        in_directory(a_file_goes_when_its_last_message_is_due_and_the_clock_is_steady),
        in_directory(a_nearly_full_disk_stops_its_growth_but_does_not_erase_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

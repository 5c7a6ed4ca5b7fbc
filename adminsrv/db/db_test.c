#include "adminsrv/db/db.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include <unistd.h>

#include "adminsrv/db/events.h"
#include "adminsrv/db/history.h"
#include "adminsrv/db/presence.h"
#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/testing/test_random.h"
#include "common/text/jsonx.h"

enum { HOUR_S = 3600, DAY_S = 24 * HOUR_S };

struct scene {
    char directory[32];
    struct adm_db *db;
    struct adm_events *events;
};

static int set_up(void **state)
{
    static struct scene scene;
    struct fault fault;
    scene = (struct scene){ .directory = "/tmp/elx-db-XXXXXX" };
    assert_non_null(mkdtemp(scene.directory));
    scene.db = adm_db_open(scene.directory, &fault);
    assert_non_null(scene.db);
    scene.events = adm_events_new(scene.db);
    *state = &scene;
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    adm_events_free(scene->events);
    adm_db_close(scene->db);
    char *path = file_path_join(scene->directory, ADM_DB_FILE);
    unlink(path);
    free(path);
    return rmdir(scene->directory);
}

static int64_t ask(struct scene *scene, const char *sql)
{
    adm_db_begin(scene->db);
    int64_t number = adm_db_number(scene->db, adm_db_prepare(scene->db, sql));
    assert_true(adm_db_end(scene->db, NULL));
    return number;
}

static void add(struct scene *scene, const char *boot, int64_t serial, int64_t count)
{
    struct adm_event event = {
        .type = "refused", .count = count, .serial = serial, .folds = count > 1
    };
    struct adm_event_cursor cursor = { .serial = serial };
    bytes_copy_text(cursor.boot, sizeof cursor.boot, bytes_str(boot));
    assert_true(adm_events_add_batch(scene->events, &event, 1, false, &cursor));
}

static void a_total_finds_its_event_within_one_run_of_brokerd(void **state)
{
    struct scene *scene = *state;
    add(scene, "first", 1, 1);
    add(scene, "first", 2, 1);
    add(scene, "first", 1, 7);
    add(scene, "second", 1, 1);
    add(scene, "second", 1, 3);
    add(scene, "second", 2, 5); /* its event was lost */
    assert_int_equal(ask(scene, "SELECT group_concat(count, '') FROM events"), 7135);
    assert_string_equal(adm_events_cursor(scene->events).boot, "second");
}

static void a_storm_of_one_type_pushes_out_no_other(void **state)
{
    struct scene *scene = *state;
    adm_events_add(scene->events, &(struct adm_event){ .type = "admin", .count = 1 });
    static struct adm_event storm[ADM_EVENTS_PER_TYPE + 10];
    for (size_t i = 0; i < sizeof storm / sizeof *storm; i++)
        storm[i] = (struct adm_event){ .type = "connected", .count = 1 };
    assert_true(adm_events_add_batch(scene->events, storm, sizeof storm / sizeof *storm, false,
                                     &(struct adm_event_cursor){ "boot", 1 }));
    assert_int_equal(ask(scene, "SELECT count(*) FROM events"), ADM_EVENTS_PER_TYPE + 1);
    assert_int_equal(ask(scene, "SELECT id FROM events WHERE type = 'admin'"), 1);
    assert_int_equal(ask(scene, "SELECT min(id) FROM events WHERE type = 'connected'"), 12);
}

static char *read_history(struct scene *scene, int64_t now_s, int64_t range_s)
{
    struct fault fault;
    struct json_object *items = json_object_new_array();
    assert_true(adm_history_read(scene->db, now_s, 0, range_s, items, &fault));
    assert_in_range(json_object_array_length(items), 360, 721);
    char *text = bytes_dup(jsonx_print(items));
    json_object_put(items);
    return text;
}

static void thinning_bounds_the_history_and_changes_no_chart(void **state)
{
    struct scene *scene = *state;
    static const int64_t ranges_s[] = { HOUR_S, 6L * HOUR_S, 2L * DAY_S, 30L * DAY_S };
    const int64_t now_s = 31L * DAY_S;
    ask(scene, "WITH RECURSIVE t(s) AS (SELECT 0 UNION ALL SELECT s + 10 FROM t WHERE s < 2678400)"
               " INSERT INTO history (time, clients) SELECT s, s / 10 % 360 FROM t"
               " WHERE s >= 666 * 3600 OR s % 600 = 0");
    char *before[4];
    for (size_t i = 0; i < 4; i++)
        before[i] = read_history(scene, now_s, ranges_s[i]);
    adm_history_thin(scene->db, now_s);
    adm_history_thin(scene->db, now_s);
    assert_int_equal(ask(scene, "SELECT count(*) FROM history"), 361 + 5 * 60 + 42 * 12 + 28 * 24);
    for (size_t i = 0; i < 4; i++) {
        char *after = read_history(scene, now_s, ranges_s[i]);
        assert_string_equal(after, before[i]);
        free(after);
        free(before[i]);
    }
}

static void see(struct scene *scene, const char *name, int number, int64_t since_ms, bool online)
{
    char id[32];
    (void)snprintf(id, sizeof id, "%s-%d", name, number);
    adm_presence_record(
        scene->db, &(struct adm_sighting){ id, name, .since_ms = since_ms, .online = online }, 1);
}

static void expect_counts(struct scene *scene, int64_t online, int64_t offline)
{
    int64_t counted[2];
    assert_true(adm_presence_count(scene->db, &counted[0], &counted[1]));
    assert_int_equal(counted[0], online);
    assert_int_equal(counted[1], offline);
    assert_int_equal(ask(scene, "SELECT count(*) FROM presence WHERE online"), online);
    assert_int_equal(ask(scene, "SELECT count(*) FROM presence WHERE NOT online"), offline);
}

static void made_up_ids_push_only_their_own_off_the_list(void **state)
{
    struct scene *scene = *state;
    adm_db_begin(scene->db);
    for (int i = 0; i < 300; i++) {
        see(scene, "flood", i, 1000 + i, false);
        see(scene, "online", i, 1, true);
    }
    for (int i = 0; i < 20; i++)
        see(scene, "meter", i, 1 + i, false);
    adm_presence_prune(scene->db, 100);
    assert_true(adm_db_end(scene->db, NULL));
    expect_counts(scene, 300, 95);
    assert_int_equal(ask(scene, "SELECT count(*) FROM presence WHERE username = 'meter'"), 20);
    assert_int_equal(ask(scene, "SELECT min(since) FROM presence WHERE username = 'flood'"), 1225);
}

static void pruning_agrees_with_ranking_every_row(void **state)
{
    static const char *const names[] = { "", "a", "b", "c", "d", "e", "f", "g" };
    struct scene *scene = *state;
    test_random_seed(1);
    for (int round = 0; round < 100; round++) {
        size_t limit = 1 + test_random_below(40);
        adm_db_begin(scene->db);
        for (int i = 0; i < 60; i++) {
            size_t user = test_random_below(1 + test_random_below(ARRAY_LEN(names)));
            see(scene, names[user], (int)test_random_below(30), round * 60 + i, i % 10 == 0);
        }
        sqlite3_stmt *best = adm_db_prepare(
            scene->db, "SELECT sum(since) FROM (SELECT since FROM presence WHERE NOT online ORDER"
                       " BY row_number() OVER (PARTITION BY username ORDER BY since DESC),"
                       " since DESC LIMIT iif((SELECT sum(NOT online) FROM presence) > ?1,"
                       " ?1 - ?1 / 20, ?1))");
        sqlite3_bind_int64(best, 1, (int64_t)limit);
        int64_t expected = adm_db_number(scene->db, best);
        adm_presence_prune(scene->db, limit);
        assert_true(adm_db_end(scene->db, NULL));
        assert_int_equal(ask(scene, "SELECT sum(since) FROM presence WHERE NOT online"), expected);
    }
}

static void a_gap_ends_only_the_connections_that_are_not_heard_of_again(void **state)
{
    struct scene *scene = *state;
    adm_db_begin(scene->db);
    for (int i = 0; i < 3; i++)
        see(scene, "a", i, 10, true);
    adm_presence_heard(scene->db, 50);
    adm_presence_note_gap(scene->db);
    adm_presence_heard(scene->db, 90);
    see(scene, "a", 0, 80, true);
    adm_presence_confirm(scene->db,
                         &(struct adm_sighting){ "a-1", "a", .since_ms = 10, .online = true }, 1);
    adm_presence_close_gap(scene->db, adm_presence_open_gap(scene->db));
    assert_int_equal(adm_presence_open_gap(scene->db), 0);
    assert_true(adm_db_end(scene->db, NULL));
    expect_counts(scene, 2, 1);
    assert_int_equal(
        ask(scene, "SELECT since FROM presence WHERE client_id = 'a-2' AND reason = 'events_lost'"),
        50);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_total_finds_its_event_within_one_run_of_brokerd),
        TEST(made_up_ids_push_only_their_own_off_the_list),
        TEST(pruning_agrees_with_ranking_every_row),
        TEST(a_gap_ends_only_the_connections_that_are_not_heard_of_again),
        TEST(a_storm_of_one_type_pushes_out_no_other),
        TEST(thinning_bounds_the_history_and_changes_no_chart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

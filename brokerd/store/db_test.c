#include "brokerd/store/test_disk.h"

enum { MIB = 1 << 20 };

/* A database, and what it should hold. */
struct subject {
    struct bk_db *db;
    struct model model;
    struct bk_journal journal;
};

/* A start does not load these, so each is asked for. */
static void check_chunks(const struct subject *subject)
{
    for (size_t i = 0; i < MODEL_IDS && model_id(i) < INT64_MAX; i++) {
        struct bk_reads reads = { 0 };
        *BUF_PUSH(&reads.list, struct bk_read) =
            (struct bk_read){ .kind = BK_RECORD_CHUNK, .id = model_id(i), .end = model_id(i) + 1 };
        assert_int_equal(bk_db_read(subject->db, true, &reads), BK_DB_OK);
        struct bytes found = buf_bytes(&reads.found);
        struct bk_change change = { 0 };
        struct bk_record record = { 0 };
        assert_true(bk_change_read(&found, &change) && bk_change_decode(&change, &record));
        uint32_t version = subject->model.versions[BK_RECORD_CHUNK][i];
        assert_int_equal(change.action, version ? BK_ACTION_CREATE : BK_ACTION_DELETE);
        struct bk_record expected = model_record(BK_RECORD_CHUNK, i, version);
        assert_true(!version || model_records_equal(&record, &expected));
        bk_reads_clear(&reads);
    }
}

/* As after a kill: nothing is synced or folded first. */
static void reopen(struct subject *subject)
{
    if (subject->db)
        bk_db_free(subject->db);
    struct model_check check = { .model = &subject->model };
    subject->db = bk_db_new(disk.path);
    assert_int_equal(bk_db_open(subject->db, model_check_record, &check), BK_DB_OK);
    assert_true(model_check_passed(&check));
    check_chunks(subject);
}

static void finish(struct subject *subject)
{
    bk_db_free(subject->db);
    buf_deinit(&subject->journal.pending);
}

static enum bk_db_result commit(struct subject *subject, enum durability durability)
{
    enum bk_db_result outcome =
        bk_db_commit(subject->db, buf_bytes(&subject->journal.pending), durability);
    subject->journal.pending.len = 0;
    return outcome;
}

static enum bk_db_result change(struct subject *subject, size_t count, uint32_t ids,
                                enum durability durability)
{
    model_change(&subject->model, &subject->journal, count, ids);
    return commit(subject, durability);
}

static enum bk_db_result tidy_fully(struct subject *subject, bool quiet)
{
    enum bk_db_result outcome = BK_DB_OK;
    for (bool more = true; more && outcome == BK_DB_OK;)
        outcome = bk_db_tidy(subject->db, quiet, &more);
    return outcome;
}

static uint64_t size_of(const char *path)
{
    uv_fs_t request;
    int error = uv_fs_stat(NULL, &request, path, NULL);
    uv_fs_req_cleanup(&request);
    return error ? 0 : request.statbuf.st_size;
}

/* Few ids keep the net effect small, so the journal is rewritten; many make it fold. */
static void holds_what_the_model_does(void **state)
{
    (void)state;
    struct subject subject = { 0 };
    test_random_seed(1);
    reopen(&subject);
    for (int step = 0; step < 600; step++) {
        uint32_t ids = step / 100 % 2 ? MODEL_IDS : 10;
        size_t count = test_random_below(400);
        assert_int_equal(change(&subject, count, ids, DURABILITY_CRASH), BK_DB_OK);
        assert_int_equal(bk_db_bound_wal(subject.db), BK_DB_OK);
        uint32_t event = test_random_below(100);
        if (event == 0)
            assert_int_equal(tidy_fully(&subject, step % 2), BK_DB_OK);
        if (event == 1)
            assert_int_equal(bk_db_settle(subject.db), BK_DB_OK);
        if (event < 10)
            reopen(&subject);
    }
    finish(&subject);
}

/* Fails a write or a sync somewhere in a commit and the upkeep that follows it. */
static enum bk_db_result stumble(struct subject *subject, enum durability durability)
{
    if (test_random_below(2))
        disk.writes_left = (int)test_random_below(300);
    else
        disk.syncs_left = (int)test_random_below(3);
    uint32_t ids = test_random_below(4) ? 10 : 100;
    enum bk_db_result outcome = change(subject, 1 + test_random_below(1000), ids, durability);
    if (outcome == BK_DB_OK && durability == DURABILITY_CRASH)
        outcome = bk_db_sync(subject->db);
    if (outcome == BK_DB_OK && !test_random_below(3))
        outcome = tidy_fully(subject, true);
    return outcome;
}

static void survive_failures(enum durability durability)
{
    struct subject subject = { 0 };
    test_random_seed(2 + durability);
    int failed = 0;
    reopen(&subject);
    for (int step = 0; step < 80; step++) {
        struct model before = subject.model;
        int failures = disk.failures;
        enum bk_db_result outcome = stumble(&subject, durability);
        assert_int_equal(outcome, disk.failures > failures ? BK_DB_FAILED : BK_DB_OK);
        if (outcome == BK_DB_FAILED) {
            failed++;
            assert_true(disk_holds_after_power_cut(&before) ||
                        disk_holds_after_power_cut(&subject.model));
            assert_int_not_equal(bk_db_recover(subject.db), BK_DB_CORRUPT);
            disk_heal();
            assert_int_equal(bk_db_recover(subject.db), BK_DB_OK);
        }
        disk_heal();
        assert_true(disk_holds_after_power_cut(&subject.model));
    }
    assert_in_range(failed, 20, 70);
    reopen(&subject);
    finish(&subject);
}

static void failures_lose_nothing_synced_at_crash(void **state)
{
    (void)state;
    survive_failures(DURABILITY_CRASH);
}

static void failures_and_power_cuts_lose_nothing_committed_at_power(void **state)
{
    (void)state;
    survive_failures(DURABILITY_POWER);
}

static void a_power_cut_at_crash_loses_only_what_is_not_synced(void **state)
{
    (void)state;
    struct subject subject = { 0 };
    test_random_seed(4);
    reopen(&subject);
    assert_int_equal(change(&subject, 50, 10, DURABILITY_CRASH), BK_DB_OK);
    assert_int_equal(bk_db_sync(subject.db), BK_DB_OK);
    struct model synced = subject.model;
    assert_int_equal(change(&subject, 50, 10, DURABILITY_CRASH), BK_DB_OK);
    assert_false(disk_holds_after_power_cut(&subject.model));
    assert_true(disk_holds_after_power_cut(&synced));
    finish(&subject);
}

static void opens_on_a_full_disk(void **state)
{
    (void)state;
    struct subject subject = { 0 };
    test_random_seed(5);
    reopen(&subject);
    assert_int_equal(change(&subject, 50, 10, DURABILITY_CRASH), BK_DB_OK);
    disk.writes_left = 0;
    reopen(&subject);
    finish(&subject);
}

/* Commits messages first to last, a mebibyte at a time; with a lag, it deletes older ones too. */
static void stream(struct subject *subject, uint64_t first, uint64_t last, uint64_t lag)
{
    static const uint8_t payload[MIB / 256];
    for (uint64_t id = first; id <= last; id++) {
        struct bk_record record = { BK_RECORD_MESSAGE, id,
                                    .message.payload = bytes_of(payload, sizeof payload) };
        bk_journal_create(&subject->journal, &record);
        if (lag && id > lag)
            bk_journal_delete(&subject->journal, BK_RECORD_MESSAGE, id - lag);
        if (id % 256 == 0) {
            assert_int_equal(commit(subject, DURABILITY_CRASH), BK_DB_OK);
            assert_int_equal(bk_db_bound_wal(subject->db), BK_DB_OK);
        }
    }
}

static void steady_traffic_keeps_the_files_bounded(void **state)
{
    (void)state;
    struct subject subject = { 0 };
    reopen(&subject);
    stream(&subject, 1, (uint64_t)256 * 100, 300);
    assert_in_range(size_of(disk.path), 1, 12 * MIB);
    assert_in_range(size_of(disk.wal_path), 1, 34 * MIB);
    finish(&subject);
}

static void space_is_given_back_after_a_backlog(void **state)
{
    (void)state;
    const uint64_t count = (uint64_t)256 * 40;
    struct subject subject = { 0 };
    reopen(&subject);
    stream(&subject, 1, count, 0);
    assert_int_equal(tidy_fully(&subject, true), BK_DB_OK);
    assert_true(size_of(disk.path) > (uint64_t)40 * MIB);
    for (uint64_t id = 1; id <= count; id++)
        bk_journal_delete(&subject.journal, BK_RECORD_MESSAGE, id);
    assert_int_equal(commit(&subject, DURABILITY_CRASH), BK_DB_OK);

    assert_int_equal(tidy_fully(&subject, false), BK_DB_OK);
    assert_true(size_of(disk.path) > (uint64_t)40 * MIB); /* more may be about to go */
    assert_int_equal(tidy_fully(&subject, false), BK_DB_OK);
    assert_in_range(size_of(disk.path), 1, 13 * MIB);
    assert_int_equal(tidy_fully(&subject, true), BK_DB_OK);
    assert_in_range(size_of(disk.path) + size_of(disk.wal_path), 1, MIB / 4);
    finish(&subject);
}

static void a_backup_s_reader_holds_up_nothing(void **state)
{
    (void)state;
    struct subject subject = { 0 };
    test_random_seed(6);
    reopen(&subject);
    sqlite3 *reader;
    assert_int_equal(sqlite3_open_v2(disk.path, &reader, SQLITE_OPEN_READONLY, disk.real->zName),
                     SQLITE_OK);
    assert_int_equal(sqlite3_exec(reader, "BEGIN; SELECT * FROM journal", NULL, NULL, NULL),
                     SQLITE_OK);
    assert_int_equal(change(&subject, 5000, MODEL_IDS, DURABILITY_CRASH), BK_DB_OK);
    assert_int_equal(tidy_fully(&subject, true), BK_DB_OK);
    assert_int_equal(bk_db_sync(subject.db), BK_DB_OK);
    assert_true(disk_holds_after_power_cut(&subject.model));
    sqlite3_close(reader);
    finish(&subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DISK_TEST(holds_what_the_model_does),
        DISK_TEST(failures_lose_nothing_synced_at_crash),
        DISK_TEST(failures_and_power_cuts_lose_nothing_committed_at_power),
        DISK_TEST(a_power_cut_at_crash_loses_only_what_is_not_synced),
        DISK_TEST(opens_on_a_full_disk),
        DISK_TEST(steady_traffic_keeps_the_files_bounded),
        DISK_TEST(space_is_given_back_after_a_backlog),
        DISK_TEST(a_backup_s_reader_holds_up_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

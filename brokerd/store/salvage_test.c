#include "brokerd/store/salvage.h"
#include "brokerd/store/schema.h"
#include "brokerd/store/test_disk.h"
#include "common/platform/file.h"

enum { PAGE = BK_SCHEMA_PAGE_SIZE, FOLDED = 150, ALL = 200, LARGE_EVERY = 70, LARGE = 3 * PAGE };

static struct bk_record message(uint64_t id)
{
    static uint8_t noise[LARGE + ALL];
    for (size_t i = noise[0] ? sizeof noise : 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)((i + 1) * 2654435761U >> 13);
    return (struct bk_record){ BK_RECORD_MESSAGE, id,
                               .message.payload =
                                   bytes_of(noise + id, id % LARGE_EVERY ? 700 : LARGE),
                               .message.created_ms = -(int64_t)(id * id * id * id * id) };
}

static void count_record(void *count, const struct bk_record *record)
{
    struct bk_record expected = message(record->id);
    assert_in_range(record->id, 1, ALL);
    assert_true(model_records_equal(record, &expected));
    ++*(size_t *)count;
}

static void commit_messages(struct bk_db *db, uint64_t first, uint64_t last)
{
    struct bk_journal journal = { 0 };
    for (uint64_t id = first; id <= last; id++) {
        struct bk_record record = message(id);
        bk_journal_create(&journal, &record);
    }
    assert_int_equal(bk_db_commit(db, buf_bytes(&journal.pending), DURABILITY_CRASH), BK_DB_OK);
    buf_deinit(&journal.pending);
}

/* Leaves some messages in the table and the rest in the journal, and as a kill would, in the WAL.
 */
static void store_messages(void)
{
    size_t count = 0;
    bool more;
    struct bk_db *db = bk_db_new(disk.path);
    assert_int_equal(bk_db_open(db, count_record, &count), BK_DB_OK);
    commit_messages(db, 1, FOLDED);
    assert_int_equal(bk_db_tidy(db, true, &more), BK_DB_OK);
    commit_messages(db, FOLDED + 1, ALL);
    bk_db_free(db);
}

static struct buf stored_file(void)
{
    store_messages();
    sqlite3 *sql;
    assert_int_equal(sqlite3_open(disk.path, &sql), SQLITE_OK);
    assert_int_equal(sqlite3_exec(sql, "PRAGMA wal_checkpoint", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(sql);
    struct buf image = { 0 };
    struct fault fault;
    assert_true(file_read(disk.path, SIZE_MAX, &image, &fault));
    return image;
}

/* Checks that what is kept is true, and that the rest is counted or said to be uncounted. */
static struct bk_salvage salvage(void)
{
    struct bk_overlay records = { 0 };
    struct bk_salvage result = bk_salvage_read(disk.path, &records);
    struct bk_change *changes = bk_overlay_sorted(&records);
    struct bk_unchecked unchecked;
    size_t count = 0;
    assert_int_equal(
        bk_tables_scan(NULL, 0, changes, records.net_count, true, count_record, &count, &unchecked),
        SQLITE_OK);
    assert_int_equal(result.kept, count);
    if (!result.uncounted)
        assert_int_equal(count + result.lost[BK_RECORD_MESSAGE] + result.lost_changes, ALL);
    free(changes);
    bk_overlay_deinit(&records);
    return result;
}

static void the_wal_is_read_even_if_the_file_is_lost(void **state)
{
    (void)state;
    static const uint8_t zeros[PAGE];
    store_messages();
    disk_overwrite(disk.path, 0, bytes_of(zeros, PAGE));
    assert_int_equal(salvage().kept, ALL);
}

static void any_zeroed_page_costs_only_its_own_records(void **state)
{
    (void)state;
    static const uint8_t zeros[PAGE];
    struct buf image = stored_file();
    size_t costly = 0;
    for (size_t offset = 0; offset < image.len; offset += PAGE) {
        disk_overwrite(disk.path, (long)offset, bytes_of(zeros, PAGE));
        size_t lost = ALL - salvage().kept;
        /* A row of the journal is lost whole with its first page, or with its checksums. */
        if (lost > PAGE / 700 + 2) {
            assert_int_equal(lost, ALL - FOLDED);
            costly++;
        }
        disk_overwrite(disk.path, (long)offset, bytes_of(image.ptr + offset, PAGE));
    }
    assert_in_range(costly, 0, 2);
    buf_deinit(&image);
}

static void changed_bytes_never_yield_a_false_record(void **state)
{
    (void)state;
    struct buf image = stored_file();
    test_random_seed(8);
    int single = 0;
    for (int round = 0; round < 400; round++) {
        /* Half of them hit the start of a page, where its structure is. */
        size_t offset = (size_t)test_random_below((uint32_t)(image.len / PAGE)) * PAGE +
                        test_random_below(round % 2 ? PAGE : 40);
        if (offset / PAGE + 1 == BK_SCHEMA_COUNTS_ROOT)
            continue;
        uint8_t changed = image.ptr[offset] ^ (uint8_t)(1 + test_random_below(255));
        disk_overwrite(disk.path, (long)offset, bytes_of(&changed, 1));
        single += salvage().kept == ALL - 1;
        disk_overwrite(disk.path, (long)offset, bytes_of(image.ptr + offset, 1));
    }
    assert_in_range(single, 100, 400);
    buf_deinit(&image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DISK_TEST(the_wal_is_read_even_if_the_file_is_lost),
        DISK_TEST(any_zeroed_page_costs_only_its_own_records),
        DISK_TEST(changed_bytes_never_yield_a_false_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A broker.db that may hold anything. The input is a journal (store/change.h); it is folded into
 * the tables, and a broker starts on those, serves its clients, and starts again. After the line
 * "damage", it is changes to the bytes of a file instead (damage.c). */
#include "brokerd/store/schema.h"
#include "brokerd/store/tables.h"
#include "tests/fuzz/damage.h"
#include "tests/fuzz/world.h"

/* The bridge and the clients of the seeds come back, and take all that there is for them. */
#define VISITS                                                                                   \
    "B1 C4 1 0 0 0  C0 0 1 0 0 4 0  C1 1 3 0 0 4 4  C2 2 0 1 0 4 0  M0  C3 3 1 0 1 0 0 S3 2 2 0" \
    "P3 1 1 2 0 0 M0 A0 00 A1 00 A2 00 A4 00 M0 U0 1 A0 00 A1 00 A4 00 M0 T6 H0 X1 "             \
    "C1 1 3 0 1 0 0 T7 M0 X0"

static void note_record(void *out, const struct bk_record *record)
{
    bk_change_write_record(out, BK_ACTION_CREATE, record);
}

/* Appends the records that there are after the changes. False if those are malformed. */
static bool load(const struct bk_overlay *overlay, struct buf *records)
{
    static sqlite3 *sql;
    static struct bk_tables tables;
    if (!sql) {
        REQUIRE(sqlite3_open(":memory:", &sql) == SQLITE_OK);
        REQUIRE(bk_schema_migrate(sql, 0) == SQLITE_OK);
        REQUIRE(bk_tables_init(&tables, sql) == SQLITE_OK);
    }
    struct bk_change *changes = bk_overlay_sorted(overlay);
    struct buf folded = { 0 };
    struct bk_unchecked unchecked;
    int result = bk_tables_scan(sql, BK_SCHEMA_VERSION, changes, overlay->net_count, true,
                                note_record, records, &unchecked);

    REQUIRE(sqlite3_exec(sql, "BEGIN", NULL, NULL, NULL) == SQLITE_OK);
    REQUIRE(bk_tables_apply(&tables, changes, overlay->net_count) == result);
    REQUIRE(bk_tables_scan(sql, BK_SCHEMA_VERSION, changes, 0, true, note_record, &folded,
                           &unchecked) == SQLITE_OK);
    REQUIRE(sqlite3_exec(sql, "ROLLBACK", NULL, NULL, NULL) == SQLITE_OK);
    REQUIRE(bytes_equal(buf_bytes(&folded), buf_bytes(records)));
    buf_deinit(&folded);
    free(changes);
    return result == SQLITE_OK;
}

static void check_compaction(struct bk_overlay *overlay, struct bytes records)
{
    struct bk_overlay compacted = { 0 };
    struct buf again = { 0 };
    bk_overlay_compact(overlay);
    REQUIRE(bk_overlay_add(&compacted, buf_bytes(&overlay->log)));
    REQUIRE(load(&compacted, &again) && bytes_equal(buf_bytes(&again), records));
    bk_overlay_deinit(&compacted);
    buf_deinit(&again);
}

void fuzz_one(struct bytes input)
{
    struct bk_overlay overlay = { 0 };
    struct buf records = { 0 };
    fuzz_dispatch(input, &(struct fuzz_parser){ "damage", fuzz_salvage }, 1);
    if (bk_overlay_add(&overlay, input) && load(&overlay, &records)) {
        check_compaction(&overlay, buf_bytes(&records));
        world_start(buf_bytes(&records));
        world.unruly = true;
        /* An id may be so near the highest that is believed that the next ones are not. */
        world.stays_up = (world.rig.core->base.last_id | world.rig.core->sessions.last_id) >> 40;
        /* A start does not read chunks, so only the next can see that one's ids were taken. */
        world.stays_up |= bk_overlay_next_id(&overlay, BK_RECORD_CHUNK, 0, INT64_MAX) < INT64_MAX;
        script_run(BYTES(VISITS));
        world_end();
    }
    bk_overlay_deinit(&overlay);
    buf_deinit(&records);
}

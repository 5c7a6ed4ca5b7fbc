#include "tests/fuzz/damage.h"

#include <stdio.h>

#include "brokerd/store/checksum.h"
#include "brokerd/store/salvage.h"
#include "brokerd/store/schema.h"
#include "brokerd/store/tables.h"
#include "common/platform/file.h"
#include "tests/fuzz/fuzz.h"

enum { MESSAGES = 12, IN_JOURNAL = 3, WAL_PAGE = 255, MAX_FILE_BYTES = 1 << 20 };

static struct file {
    char *path;
    struct buf intact;
} database, wal;

/* They fill several pages, and the first goes on in a chain of overflow pages. */
static void put_messages(struct buf *out, uint64_t first, uint64_t last)
{
    static const uint8_t payload[3 * BK_SCHEMA_PAGE_SIZE];
    for (uint64_t id = first; id <= last; id++) {
        struct bk_record record = { .kind = BK_RECORD_MESSAGE, .id = id };
        record.message.topic = BYTES("a/b");
        record.message.payload = bytes_of(payload, id == 1 ? sizeof payload : 100 * id * id % 2000);
        bk_change_write_record(out, BK_ACTION_CREATE, &record);
    }
}

static void fill_tables(sqlite3 *sql)
{
    struct buf encoded = { 0 };
    struct bk_overlay overlay = { 0 };
    struct bk_tables tables = { 0 };
    put_messages(&encoded, 1, MESSAGES);
    REQUIRE(bk_overlay_add(&overlay, buf_bytes(&encoded)));
    struct bk_change *changes = bk_overlay_sorted(&overlay);
    REQUIRE(bk_tables_init(&tables, sql) == SQLITE_OK);
    REQUIRE(bk_tables_apply(&tables, changes, overlay.net_count) == SQLITE_OK);
    bk_tables_deinit(&tables);
    free(changes);
    bk_overlay_deinit(&overlay);
    buf_deinit(&encoded);
}

static void add_journal_row(sqlite3 *sql)
{
    struct buf changes = { 0 };
    struct buf checksums = { 0 };
    sqlite3_stmt *insert = NULL;
    put_messages(&changes, MESSAGES + 1, MESSAGES + IN_JOURNAL);
    bk_checksum_changes(buf_bytes(&changes), &checksums);
    sqlite3_prepare_v2(sql, "INSERT INTO journal VALUES (NULL, ?, ?)", -1, &insert, NULL);
    sqlite3_bind_blob(insert, 1, changes.ptr, (int)changes.len, SQLITE_STATIC);
    sqlite3_bind_blob(insert, 2, checksums.ptr, (int)checksums.len, SQLITE_STATIC);
    REQUIRE(sqlite3_step(insert) == SQLITE_DONE);
    sqlite3_finalize(insert);
    buf_deinit(&checksums);
    buf_deinit(&changes);
}

static void make_files(void)
{
    struct fault fault;
    sqlite3 *sql = NULL;
    database.path = file_path_join(fuzz_scratch(), "broker.db");
    wal.path = mem_printf("%s-wal", database.path);
    REQUIRE(sqlite3_open(database.path, &sql) == SQLITE_OK);
    REQUIRE(sqlite3_exec(sql, "PRAGMA synchronous = OFF", NULL, NULL, NULL) == SQLITE_OK);
    REQUIRE(bk_schema_migrate(sql, 0) == SQLITE_OK);
    fill_tables(sql);
    add_journal_row(sql);
    REQUIRE(sqlite3_exec(sql, "PRAGMA journal_mode = WAL; INSERT INTO receipts (id) VALUES (1)",
                         NULL, NULL, NULL) == SQLITE_OK);
    REQUIRE(file_read(database.path, MAX_FILE_BYTES, &database.intact, &fault));
    REQUIRE(file_read(wal.path, MAX_FILE_BYTES, &wal.intact, &fault));
    sqlite3_close(sql);
}

static void write_edited(const struct file *file, struct bytes edits)
{
    uint8_t *data = fuzz_copy(buf_bytes(&file->intact));
    while (edits.len >= 4) {
        const uint8_t *head = fuzz_take(&edits, 4).ptr;
        struct bytes new_bytes = fuzz_take(&edits, head[3]);
        size_t at = (size_t)(head[1] << 8 | head[2]);
        if (file != &wal)
            at = at % BK_SCHEMA_PAGE_SIZE + (size_t)head[0] * BK_SCHEMA_PAGE_SIZE;
        if ((file == &wal) == (head[0] == WAL_PAGE))
            for (size_t i = 0; i < new_bytes.len; i++)
                data[(at + i) % file->intact.len] = new_bytes.ptr[i];
    }
    FILE *out = fopen(file->path, "wb");
    REQUIRE(out && fwrite(data, file->intact.len, 1, out) == 1 && fclose(out) == 0);
    free(data);
}

void fuzz_salvage(struct bytes edits)
{
    if (!database.path)
        make_files();
    write_edited(&database, edits);
    write_edited(&wal, edits);

    struct bk_overlay records = { 0 };
    struct bk_salvage salvage = bk_salvage_read(database.path, &records);
    REQUIRE(edits.len || (salvage.kept == MESSAGES + IN_JOURNAL + 1 && !salvage.uncounted));
    free(bk_salvage_describe(&salvage));
    struct bk_change *changes = bk_overlay_sorted(&records);
    for (size_t i = 0; i < records.net_count; i++) {
        struct bk_record record;
        REQUIRE(changes[i].action == BK_ACTION_DELETE || bk_change_decode(&changes[i], &record));
    }
    free(changes);
    bk_overlay_deinit(&records);
    REQUIRE(remove(database.path) == 0 && remove(wal.path) == 0);
}

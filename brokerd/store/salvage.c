#include "brokerd/store/salvage.h"

#include <stdlib.h>

#include "brokerd/store/checksum.h"
#include "brokerd/store/fields.h"
#include "brokerd/store/pages.h"
#include "brokerd/store/schema.h"
#include "brokerd/store/tables.h"
#include "common/base/mem.h"

struct journal_row {
    int64_t id;
    struct buf changes;
};

struct reading {
    struct bk_salvage salvage;
    struct bk_overlay *records;
    enum bk_record_kind kind; /* whose table is being read */
    struct buf encoded;
    struct buf journal; /* struct journal_row */
    bool has_counts;
    int64_t expected[BK_RECORD_KIND_COUNT];
    int64_t seen[BK_RECORD_KIND_COUNT]; /* rows, whether intact or not */
};

/* A row that was written before a column was added ends without it. */
static struct bk_column column_of(const struct bk_row *row, size_t index)
{
    return index < row->count ? row->columns[index] : (struct bk_column){ .is_null = true };
}

static void read_count(void *context, const struct bk_row *row)
{
    struct reading *reading = context;
    int64_t records = column_of(row, 1).number;
    if (row->id >= 0 && row->id < BK_RECORD_KIND_COUNT && records >= 0 && records <= UINT32_MAX) {
        reading->expected[row->id] = records;
        reading->has_counts = true;
    }
}

/* A damaged chunk is kept, since each of its messages has a checksum of its own. Borrows from row.
 */
static bool decode_row(enum bk_record_kind kind, const struct bk_row *row, struct bk_record *out)
{
    const struct bk_layout *layout = &bk_layouts[kind];
    *out = (struct bk_record){ .kind = kind, .id = (uint64_t)row->id };
    for (size_t i = 0; i < layout->count; i++) {
        const struct bk_field *field = &layout->fields[i];
        if (field->is_bytes)
            bk_field_set_bytes(field, out, column_of(row, i + 1).bytes);
        else
            bk_field_set_number(field, out, column_of(row, i + 1).number);
    }
    struct bk_column checksum = column_of(row, layout->count + 1);
    bool intact = checksum.is_null ? !row->has_gap : checksum.number == bk_checksum_record(out);
    if (!intact && kind == BK_RECORD_CHUNK)
        out->chunk.count = 0;
    return row->id >= 1 && (intact || kind == BK_RECORD_CHUNK);
}

/* Chunks may be far more than memory holds. Here they are only counted. */
static void read_record(void *context, const struct bk_row *row)
{
    struct reading *reading = context;
    struct bk_record record;
    reading->seen[reading->kind]++;
    if (reading->kind == BK_RECORD_CHUNK || !decode_row(reading->kind, row, &record))
        return;
    reading->encoded.len = 0;
    bk_change_write_record(&reading->encoded, BK_ACTION_CREATE, &record);
    bk_overlay_add(reading->records, buf_bytes(&reading->encoded));
}

/* Copies the changes that decode, and returns how many do not. */
static size_t copy_well_formed(struct bytes changes, struct buf *out)
{
    size_t malformed = 0;
    struct bk_change change;
    struct bk_record record;
    while (bk_change_read(&changes, &change))
        if (bk_change_decode(&change, &record))
            bk_change_write(out, &change);
        else
            malformed++;
    return malformed;
}

static void read_journal_row(void *context, const struct bk_row *row)
{
    struct reading *reading = context;
    struct bytes checksums = column_of(row, 2).bytes;
    if (!checksums.len && row->has_gap) {
        reading->salvage.uncounted = true;
        return;
    }
    reading->encoded.len = 0;
    size_t lost = bk_checksum_filter(column_of(row, 1).bytes, checksums, &reading->encoded);
    reading->salvage.uncounted |= lost && !checksums.len;
    struct journal_row *kept = BUF_PUSH(&reading->journal, struct journal_row);
    *kept = (struct journal_row){ .id = row->id };
    reading->salvage.lost_changes +=
        lost + copy_well_formed(buf_bytes(&reading->encoded), &kept->changes);
}

static int compare_rows(const void *left, const void *right)
{
    const struct journal_row *a = left;
    const struct journal_row *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* Also corrects the counts, which are those of the tables, by the journal's net effect. */
static void apply_journal(struct reading *reading)
{
    struct journal_row *rows = BUF_ITEMS(&reading->journal, struct journal_row);
    size_t count = BUF_COUNT(&reading->journal, struct journal_row);
    if (count)
        qsort(rows, count, sizeof *rows, compare_rows);
    struct bk_overlay journal = { 0 };
    for (size_t i = 0; i < count; i++) {
        bk_overlay_add(&journal, buf_bytes(&rows[i].changes));
        buf_deinit(&rows[i].changes);
    }
    struct bk_change *changes = bk_overlay_sorted(&journal);
    for (size_t i = 0; i < journal.net_count; i++)
        reading->expected[changes[i].kind] +=
            (changes[i].action == BK_ACTION_CREATE) - (changes[i].action == BK_ACTION_DELETE);
    free(changes);
    bk_overlay_add(reading->records, buf_bytes(&journal.log));
    bk_overlay_deinit(&journal);
}

static void count_losses(struct reading *reading)
{
    struct bk_change *changes = bk_overlay_sorted(reading->records);
    for (size_t i = 0; i < reading->records->net_count; i++) {
        if (changes[i].action != BK_ACTION_DELETE) {
            reading->salvage.kept++;
            reading->expected[changes[i].kind]--;
        }
    }
    free(changes);
    for (size_t kind = 0; kind < BK_RECORD_KIND_COUNT; kind++)
        if (reading->expected[kind] > 0)
            reading->salvage.lost[kind] = (size_t)reading->expected[kind];
}

struct bk_salvage bk_salvage_read(const char *path, struct bk_overlay *records)
{
    struct reading reading = { .records = records };
    struct bk_pages *pages = bk_pages_open(path);
    /* In a file of version 1, the later tables' root pages hold other things. */
    bool complete = true;
    for (size_t kind = 0; kind < BK_RECORD_KIND_COUNT; kind++) {
        uint32_t root = BK_SCHEMA_RECORDS_ROOT + (uint32_t)kind;
        reading.kind = kind;
        if (root <= BK_SCHEMA_LAST_ROOT_OF_VERSION_1 || bk_pages_is_root(pages, root))
            complete &= bk_pages_scan(pages, root, read_record, &reading);
    }
    if (bk_pages_is_root(pages, BK_SCHEMA_COUNTS_ROOT))
        bk_pages_scan(pages, BK_SCHEMA_COUNTS_ROOT, read_count, &reading);
    if (!reading.has_counts) {
        memcpy(reading.expected, reading.seen, sizeof reading.expected);
        reading.salvage.uncounted = !complete;
    }
    if (!bk_pages_scan(pages, BK_SCHEMA_JOURNAL_ROOT, read_journal_row, &reading))
        reading.salvage.uncounted = true;
    bk_pages_close(pages);

    int64_t lost_chunks = reading.expected[BK_RECORD_CHUNK] - reading.seen[BK_RECORD_CHUNK];
    apply_journal(&reading);
    count_losses(&reading);
    reading.salvage.kept += (size_t)reading.seen[BK_RECORD_CHUNK];
    reading.salvage.lost[BK_RECORD_CHUNK] = lost_chunks > 0 ? (size_t)lost_chunks : 0;
    buf_deinit(&reading.journal);
    buf_deinit(&reading.encoded);
    return reading.salvage;
}

char *bk_salvage_describe(const struct bk_salvage *salvage)
{
    struct buf places = { 0 };
    size_t lost = 0;
    for (size_t kind = 0; kind <= BK_RECORD_KIND_COUNT; kind++) {
        bool journal = kind == BK_RECORD_KIND_COUNT;
        size_t count = journal ? salvage->lost_changes : salvage->lost[kind];
        if (count)
            buf_printf(&places, "%s%zu in %s", lost ? ", " : " (", count,
                       journal ? "journal" : bk_layouts[kind].table);
        lost += count;
    }
    buf_printf(&places, "%s", lost ? ")" : "");
    char *text = salvage->uncounted && !lost
                     ? mem_printf("%zu records kept, an unknown number lost", salvage->kept)
                     : mem_printf("%zu records kept, %s%zu lost%s", salvage->kept,
                                  salvage->uncounted ? "at least " : "", lost, (char *)places.ptr);
    buf_deinit(&places);
    return text;
}

struct copying {
    struct bk_tables *tables;
    const struct bk_overlay *records; /* NULL to copy every row */
    enum bk_record_kind kind;
    struct buf encoded;
    int result;
};

/* No chunk is kept without its backlog, since nothing would ever delete it. */
static void copy_row(void *context, const struct bk_row *row)
{
    struct copying *copying = context;
    struct bk_record record;
    struct bk_change change;
    if (copying->result != SQLITE_OK || !decode_row(copying->kind, row, &record) ||
        (copying->records && !bk_overlay_find(copying->records, BK_RECORD_BACKLOG,
                                              record.id >> BK_POSITION_BITS, &change)))
        return;
    copying->encoded.len = 0;
    bk_change_write_record(&copying->encoded, BK_ACTION_CREATE, &record);
    struct bytes encoded = buf_bytes(&copying->encoded);
    bk_change_read(&encoded, &change);
    copying->result = bk_tables_apply(copying->tables, &change, 1);
}

static int copy_tables(const char *from, struct bk_tables *tables, const struct bk_overlay *records)
{
    struct copying copying = { .tables = tables, .records = records };
    struct bk_pages *pages = bk_pages_open(from);
    for (size_t kind = 0; kind < BK_RECORD_KIND_COUNT; kind++) {
        uint32_t root = BK_SCHEMA_RECORDS_ROOT + (uint32_t)kind;
        copying.kind = kind;
        if (!records || (kind == BK_RECORD_CHUNK && bk_pages_is_root(pages, root)))
            bk_pages_scan(pages, root, copy_row, &copying);
    }
    bk_pages_close(pages);
    buf_deinit(&copying.encoded);
    return copying.result;
}

int bk_salvage_write(const char *from, const char *path, const struct bk_overlay *records)
{
    sqlite3 *sql = NULL;
    struct bk_tables tables = { 0 };
    struct bk_change *changes = records ? bk_overlay_sorted(records) : NULL;
    int result = sqlite3_open_v2(path, &sql, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (result == SQLITE_OK)
        result = bk_schema_migrate(sql, 0);
    if (result == SQLITE_OK)
        result = bk_tables_init(&tables, sql);
    if (result == SQLITE_OK)
        result = sqlite3_exec(sql, "BEGIN", NULL, NULL, NULL);
    if (result == SQLITE_OK)
        result = copy_tables(from, &tables, records);
    if (result == SQLITE_OK && records)
        result = bk_tables_apply(&tables, changes, records->net_count);
    if (result == SQLITE_OK)
        result = sqlite3_exec(sql, "COMMIT", NULL, NULL, NULL);
    bk_tables_deinit(&tables);
    sqlite3_close(sql);
    free(changes);
    return result;
}

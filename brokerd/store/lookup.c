#include "brokerd/store/lookup.h"

#include "brokerd/store/schema.h"
#include "brokerd/store/tables.h"

struct lookup {
    sqlite3 *sql;
    int version;
    const struct bk_overlay *overlay;
    bool complete;
    struct buf *found;
    sqlite3_stmt *rows[BK_RECORD_KIND_COUNT];
    int result;
};

/* Leaves the statement on the first row from id on, if there is one. */
static sqlite3_stmt *seek_row(struct lookup *lookup, enum bk_record_kind kind, uint64_t id)
{
    sqlite3_stmt **rows = &lookup->rows[kind];
    if (lookup->version < (kind == BK_RECORD_CHUNK ? 2 : 1) || lookup->result != SQLITE_OK)
        return NULL;
    if (!*rows)
        lookup->result = bk_tables_prepare_rows(lookup->sql, lookup->version, kind, rows);
    if (!*rows)
        return NULL;
    sqlite3_reset(*rows);
    sqlite3_bind_int64(*rows, 1, (int64_t)id);
    if (sqlite3_step(*rows) == SQLITE_ROW)
        return *rows;
    lookup->result = sqlite3_reset(*rows);
    return NULL;
}

/* Appends the record to what was found. out is valid until the next look-up. */
static bool fetch(struct lookup *lookup, enum bk_record_kind kind, uint64_t id,
                  struct bk_record *out)
{
    struct bk_change change;
    if (bk_overlay_find(lookup->overlay, kind, id, &change)) {
        if (change.action == BK_ACTION_DELETE || !bk_change_decode(&change, out))
            return false;
    } else {
        sqlite3_stmt *row = seek_row(lookup, kind, id);
        if (!row || (uint64_t)sqlite3_column_int64(row, 0) != id)
            return false;
        if (!bk_tables_read_row(row, kind, out)) {
            if (kind != BK_RECORD_CHUNK || !lookup->complete)
                return false;
            out->chunk.count = 0;
        }
    }
    bk_change_write_record(lookup->found, BK_ACTION_CREATE, out);
    return true;
}

/* The lowest id after this one that a chunk may have, or end. */
static uint64_t next_chunk(struct lookup *lookup, uint64_t id, uint64_t end)
{
    uint64_t next = bk_overlay_next_id(lookup->overlay, BK_RECORD_CHUNK, id, end);
    sqlite3_stmt *row = seek_row(lookup, BK_RECORD_CHUNK, id + 1);
    uint64_t in_table = row ? (uint64_t)sqlite3_column_int64(row, 0) : end;
    return in_table > id && in_table < next ? in_table : next;
}

static void read_chunks(struct lookup *lookup, const struct bk_read *read)
{
    struct bk_record record;
    for (uint64_t id = read->id;
         id < read->end && lookup->found->len - read->offset <= read->max_bytes;) {
        if (fetch(lookup, BK_RECORD_CHUNK, id, &record)) {
            if (record.chunk.count <= 0)
                return;
            id += (uint64_t)record.chunk.count;
            continue;
        }
        if (!lookup->complete)
            return;
        id = next_chunk(lookup, id, read->end);
        if (lookup->result != SQLITE_OK)
            return;
        if (id == read->end)
            bk_change_write(lookup->found, &(struct bk_change){ .action = BK_ACTION_DELETE,
                                                                .kind = BK_RECORD_CHUNK,
                                                                .id = id });
    }
}

int bk_lookup(sqlite3 *sql, int version, const struct bk_overlay *overlay, bool complete,
              struct bk_reads *reads)
{
    struct lookup lookup = { sql, version, overlay, complete, &reads->found, { 0 }, SQLITE_OK };
    struct bk_read *read = BUF_ITEMS(&reads->list, struct bk_read);
    for (size_t left = BUF_COUNT(&reads->list, struct bk_read);
         left && lookup.result == SQLITE_OK && reads->found.len <= reads->max_bytes;
         left--, read++) {
        struct bk_record record;
        read->offset = reads->found.len;
        if (read->kind == BK_RECORD_CHUNK)
            read_chunks(&lookup, read);
        else
            fetch(&lookup, read->kind, read->id, &record);
        read->len = reads->found.len - read->offset;
        read->done = read->len || (complete && lookup.result == SQLITE_OK);
    }
    for (size_t kind = 0; kind < BK_RECORD_KIND_COUNT; kind++)
        sqlite3_finalize(lookup.rows[kind]);
    return lookup.result;
}

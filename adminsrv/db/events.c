#include "adminsrv/db/events.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "adminsrv/db/db.h"
#include "adminsrv/db/presence.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "proto-ipc/reasons/reason.h"

enum { PRUNE_EVERY = 2000, FOLLOW_BATCH = 500, FOLD_WINDOW_MS = 60000, FOLD_LOOK_BACK = 50 };

#define COLUMNS "id, time, type, reason, client_id, username, address, detail, count"
#define LAST_ID "SELECT max(id) FROM events"
#define LAST_REVISION "SELECT coalesce(max(revision), 0) FROM events WHERE revision IS NOT NULL"

struct adm_events {
    struct adm_db *db;
    atomic_uint_fast64_t generation;
    size_t unpruned; /* guarded by the transaction */
};

struct adm_events *adm_events_new(struct adm_db *db)
{
    struct adm_events *events = mem_zalloc(sizeof *events);
    events->db = db;
    events->unpruned = PRUNE_EVERY;
    return events;
}

void adm_events_free(struct adm_events *events)
{
    free(events);
}

static sqlite3_stmt *prepare_insert(struct adm_db *db)
{
    return adm_db_prepare(db, "INSERT INTO events (" COLUMNS ", serial)"
                              " VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, nullif(?9, 0))");
}

static sqlite3_stmt *bind_event(sqlite3_stmt *statement, const struct adm_event *event)
{
    sqlite3_bind_int64(statement, 1, event->time_ms);
    adm_db_bind_text(statement, 2, event->type);
    adm_db_bind_text(statement, 3, event->reason);
    adm_db_bind_text(statement, 4, event->client_id);
    adm_db_bind_text(statement, 5, event->username);
    adm_db_bind_text(statement, 6, event->address);
    adm_db_bind_text(statement, 7, event->detail);
    sqlite3_bind_int64(statement, 8, event->count);
    sqlite3_bind_int64(statement, 9, event->serial);
    return statement;
}

static void prune(struct adm_db *db)
{
    sqlite3_stmt *surplus =
        adm_db_prepare(db, "DELETE FROM events WHERE type = ?1 AND id <= (SELECT id FROM events"
                           " WHERE type = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)");
    sqlite3_bind_int(surplus, 2, ADM_EVENTS_PER_TYPE);
    for (int type = 0; type < EVENT_TYPE_COUNT; type++) {
        adm_db_bind_text(surplus, 1, event_type_name((enum event_type)type));
        adm_db_step(db, surplus);
    }
}

static bool end_change(struct adm_events *events, size_t added)
{
    events->unpruned += added;
    if (events->unpruned >= PRUNE_EVERY) {
        prune(events->db);
        adm_presence_prune(events->db, ADM_PRESENCE_MAX_OFFLINE);
        events->unpruned = 0;
    }
    bool ok = adm_db_end(events->db, NULL);
    events->generation++;
    return ok;
}

static bool fold_own(struct adm_db *db, const struct adm_event *event)
{
    sqlite3_stmt *update = adm_db_prepare(
        db, "UPDATE events SET count = count + ?8, revision = (" LAST_REVISION ") + 1"
            " WHERE id = (SELECT max(id) FROM (SELECT * FROM events WHERE type = ?2"
            " ORDER BY id DESC LIMIT ?10) WHERE abs(time - ?1) < ?11 AND reason = ?3"
            " AND username = ?5 AND address = ?6 AND detail = ?7) RETURNING id");
    sqlite3_bind_int(update, 10, FOLD_LOOK_BACK);
    sqlite3_bind_int(update, 11, FOLD_WINDOW_MS);
    return adm_db_number(db, bind_event(update, event)) != 0;
}

void adm_events_add(struct adm_events *events, const struct adm_event *event)
{
    struct adm_db *db = events->db;
    adm_db_begin(db);
    if (!event->folds || !fold_own(db, event))
        adm_db_step(db, bind_event(prepare_insert(db), event));
    end_change(events, 1);
}

/* After a crash, brokerd has told nobody that its connections ended. That is made up for when its
 * next run is first heard of, for each connection whose last event is `connected`. */
static void end_open_connections(struct adm_db *db, const struct adm_event_cursor *cursor)
{
    sqlite3_stmt *before =
        adm_db_prepare(db, "SELECT last_id_before FROM event_cursor WHERE boot != ?");
    adm_db_bind_text(before, 1, cursor->boot);
    if (!adm_db_step(db, before))
        return;
    adm_presence_end_all(db, REASON_BROKER_DOWN);
    sqlite3_stmt *insert = adm_db_prepare(
        db, "INSERT INTO events (" COLUMNS ") SELECT NULL, ?1, ?2, ?3, client_id, username,"
            " address, '', 1 FROM (SELECT max(id), type, client_id, username, address FROM events"
            " WHERE id > ?4 AND type IN (?2, ?5) GROUP BY client_id, address) WHERE type = ?5");
    sqlite3_bind_int64(insert, 1, clock_utc_ms());
    adm_db_bind_text(insert, 2, event_type_name(EVENT_DISCONNECTED));
    adm_db_bind_text(insert, 3, reason_name(REASON_BROKER_RESTARTED));
    sqlite3_bind_int64(insert, 4, sqlite3_column_int64(before, 0));
    adm_db_bind_text(insert, 5, event_type_name(EVENT_CONNECTED));
    sqlite3_reset(before);
    adm_db_step(db, insert);
}

/* Serials start again with each run of brokerd. Returns the last id before this run's events. */
static int64_t move_cursor(struct adm_db *db, const struct adm_event_cursor *cursor)
{
    sqlite3_stmt *upsert = adm_db_prepare(
        db, "REPLACE INTO event_cursor VALUES (1, ?1, ?2, coalesce((SELECT last_id_before"
            " FROM event_cursor WHERE boot = ?1), (" LAST_ID "), 0)) RETURNING last_id_before");
    adm_db_bind_text(upsert, 1, cursor->boot);
    sqlite3_bind_int64(upsert, 2, cursor->serial);
    return adm_db_number(db, upsert);
}

static void update_presence(struct adm_db *db, const struct adm_event *batch, size_t count,
                            bool follows_gap)
{
    struct buf sightings = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct adm_event *event = &batch[i];
        struct bytes type = bytes_str(event->type);
        bool online = bytes_equal(type, bytes_str(event_type_name(EVENT_CONNECTED)));
        if (online || bytes_equal(type, bytes_str(event_type_name(EVENT_DISCONNECTED))))
            *BUF_PUSH(&sightings, struct adm_sighting) =
                (struct adm_sighting){ event->client_id, event->username, event->address,
                                       event->reason,    event->time_ms,  online };
    }
    if (follows_gap)
        adm_presence_note_gap(db);
    adm_presence_record(db, BUF_ITEMS(&sightings, struct adm_sighting),
                        BUF_COUNT(&sightings, struct adm_sighting));
    if (count)
        adm_presence_heard(db, batch[count - 1].time_ms);
    buf_deinit(&sightings);
}

bool adm_events_add_batch(struct adm_events *events, const struct adm_event *batch, size_t count,
                          bool follows_gap, const struct adm_event_cursor *cursor)
{
    struct adm_db *db = events->db;
    adm_db_begin(db);
    end_open_connections(db, cursor);
    update_presence(db, batch, count, follows_gap);
    sqlite3_stmt *insert = prepare_insert(db);
    sqlite3_stmt *recount = adm_db_prepare(
        db, "UPDATE events SET detail = ?7, count = ?8, revision = (" LAST_REVISION ") + 1"
            " WHERE serial = ?9 AND id > ?10 RETURNING id");
    sqlite3_bind_int64(recount, 10, move_cursor(db, cursor));
    for (size_t i = 0; i < count; i++) {
        /* If the event that a new total belongs to was lost or pruned, the total is stored as an
         * event. */
        if (!batch[i].folds || !adm_db_number(db, bind_event(recount, &batch[i])))
            adm_db_step(db, bind_event(insert, &batch[i]));
    }
    return end_change(events, count);
}

struct adm_event_cursor adm_events_cursor(struct adm_events *events)
{
    struct adm_event_cursor cursor = { 0 };
    adm_db_begin(events->db);
    sqlite3_stmt *row = adm_db_prepare(events->db, "SELECT boot, serial FROM event_cursor");
    if (adm_db_step(events->db, row)) {
        bytes_copy_text(cursor.boot, sizeof cursor.boot, bytes_str(adm_db_text(row, 0)));
        cursor.serial = sqlite3_column_int64(row, 1);
    }
    adm_db_end(events->db, NULL);
    return cursor;
}

/* Joins head, the filter's conditions and tail, which may use ?1 to ?3. Only the conditions in
 * use are written out, so that SQLite can choose an index. */
static sqlite3_stmt *prepare_filtered(struct adm_db *db, const char *head,
                                      const struct adm_event_filter *filter, const char *tail)
{
    enum { TEXT_REASONS = 10, FIRST_PARAMETER = 11 };
    bool several = filter->types && strchr(filter->types, ',');
    const struct {
        const char *sql;
        const char *text;
        int64_t number;
    } conditions[] = {
        { several ? "instr(',' || ?11 || ',', ',' || type || ',')" : "type = ?11", filter->types,
          0 },
        { "reason = ?12", filter->reason, 0 },
        { "client_id = ?13", filter->client_id, 0 },
        { "username = ?14", filter->username, 0 },
        { "(address = ?15 OR instr(address, ?15 || ':') = 1"
          " OR instr(address, '[' || ?15 || ']') = 1)",
          filter->ip, 0 },
        { "(instr(lower(client_id || char(10) || username || char(10) || address || char(10)"
          " || reason || char(10) || replace(reason, '_', ' ') || char(10) || detail), lower(?16))"
          " OR instr(',' || ?10 || ',', ',' || iif(reason = '', type, reason) || ','))",
          filter->text, 0 },
        { "time >= ?17", NULL, filter->since_ms },
        { "time <= ?18", NULL, filter->until_ms },
    };
    struct buf sql = { 0 };
    buf_printf(&sql, "%s FROM events WHERE 1", head);
    for (size_t i = 0; i < ARRAY_LEN(conditions); i++) {
        if (conditions[i].text || conditions[i].number)
            buf_printf(&sql, " AND %s", conditions[i].sql);
    }
    buf_printf(&sql, " %s", tail);
    sqlite3_stmt *statement = adm_db_prepare(db, (const char *)sql.ptr);
    buf_deinit(&sql);

    if (filter->text)
        adm_db_bind_text(statement, TEXT_REASONS, filter->text_reasons);
    for (int i = 0; i < (int)ARRAY_LEN(conditions); i++) {
        if (conditions[i].text)
            adm_db_bind_text(statement, FIRST_PARAMETER + i, conditions[i].text);
        else if (conditions[i].number)
            sqlite3_bind_int64(statement, FIRST_PARAMETER + i, conditions[i].number);
    }
    return statement;
}

static void append_rows(struct adm_db *db, sqlite3_stmt *rows, struct json_object *items)
{
    static const char *const texts[] = { "type",     "reason",  "clientId",
                                         "username", "address", "detail" };
    while (adm_db_step(db, rows)) {
        struct json_object *event = json_object_new_object();
        int column = 0;
        jsonx_set_int(event, "id", sqlite3_column_int64(rows, column++));
        jsonx_set_time(event, "time", sqlite3_column_int64(rows, column++));
        for (size_t i = 0; i < ARRAY_LEN(texts); i++)
            jsonx_set_text(event, texts[i], adm_db_text(rows, column++));
        jsonx_set_int(event, "count", sqlite3_column_int64(rows, column));
        json_object_array_add(items, event);
    }
}

bool adm_events_list(struct adm_events *events, const struct adm_event_filter *filter,
                     int64_t before_id, size_t limit, struct json_object *items, size_t *total,
                     struct fault *fault)
{
    struct adm_db *db = events->db;
    adm_db_begin(db);
    *total = (size_t)adm_db_number(db, prepare_filtered(db, "SELECT count(*)", filter, ""));
    sqlite3_stmt *rows =
        prepare_filtered(db, "SELECT " COLUMNS, filter, "AND id < ?1 ORDER BY id DESC LIMIT ?2");
    sqlite3_bind_int64(rows, 1, before_id);
    sqlite3_bind_int64(rows, 2, (int64_t)(limit < *total ? limit : *total));
    append_rows(db, rows, items);
    return adm_db_end(db, fault);
}

uint64_t adm_events_generation(struct adm_events *events)
{
    return events->generation;
}

static struct adm_event_position read_end(struct adm_db *db)
{
    struct adm_event_position end = { .id = adm_db_number(db, adm_db_prepare(db, LAST_ID)) };
    end.revision = adm_db_number(db, adm_db_prepare(db, LAST_REVISION));
    return end;
}

struct adm_event_position adm_events_end(struct adm_events *events)
{
    adm_db_begin(events->db);
    struct adm_event_position end = read_end(events->db);
    adm_db_end(events->db, NULL);
    return end;
}

bool adm_events_follow(struct adm_events *events, const struct adm_event_filter *filter,
                       struct adm_event_position *position, struct json_object *added,
                       struct json_object *recounted)
{
    struct adm_db *db = events->db;
    adm_db_begin(db);
    struct adm_event_position end = read_end(db);

    /* The plus keeps SQLite from walking the ids rather than the few revisions. */
    sqlite3_stmt *rows = prepare_filtered(db, "SELECT " COLUMNS, filter,
                                          "AND revision > ?1 AND +id <= ?2 ORDER BY revision");
    sqlite3_bind_int64(rows, 1, position->revision);
    sqlite3_bind_int64(rows, 2, position->id);
    append_rows(db, rows, recounted);

    rows = prepare_filtered(db, "SELECT " COLUMNS, filter, "AND id > ?1 ORDER BY id LIMIT ?2");
    sqlite3_bind_int64(rows, 1, position->id);
    sqlite3_bind_int(rows, 2, FOLLOW_BATCH);
    append_rows(db, rows, added);

    bool more = json_object_array_length(added) == FOLLOW_BATCH;
    if (more) {
        struct json_object *last = json_object_array_get_idx(added, FOLLOW_BATCH - 1);
        end.id = json_object_get_int64(jsonx_get(last, "id"));
    }
    if (!adm_db_end(db, NULL))
        return false;
    *position = end;
    return more;
}

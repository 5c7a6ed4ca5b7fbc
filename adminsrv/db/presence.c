/* Nobody knows when a connection ended whose end was not reported. Its row gets the last time at
 * which it was known to be there: presence_state.heard, or for one that was online when a gap
 * began, what that was then, which it keeps in `doubted` until it is heard of again.
 *
 * Triggers keep presence_count, so that neither a connection nor a scrape has the rows counted. */
#include "adminsrv/db/presence.h"

#include <stdlib.h>

#include "adminsrv/db/db.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

#define INSERT \
    "INSERT INTO presence VALUES (?1, ?2, ?3, ?4, ?5, ?6, NULL) ON CONFLICT DO UPDATE SET"
#define HEARD "(SELECT heard FROM presence_state)"
#define FILTER                                                            \
    " FROM presence WHERE (?1 IS NULL OR online = ?1) AND (?2 IS NULL OR" \
    " instr(lower(client_id || char(10) || username || char(10) || address), lower(?2)))"

static void execute(struct adm_db *db, const char *sql)
{
    adm_db_step(db, adm_db_prepare(db, sql));
}

static void put_all(struct adm_db *db, sqlite3_stmt *upsert, const struct adm_sighting *sightings,
                    size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct adm_sighting *sighting = &sightings[i];
        adm_db_bind_text(upsert, 1, sighting->client_id);
        adm_db_bind_text(upsert, 2, sighting->username);
        sqlite3_bind_int(upsert, 3, sighting->online);
        sqlite3_bind_int64(upsert, 4, sighting->since_ms);
        adm_db_bind_text(upsert, 5, sighting->reason);
        adm_db_bind_text(upsert, 6, sighting->address);
        adm_db_step(db, upsert);
    }
}

void adm_presence_record(struct adm_db *db, const struct adm_sighting *sightings, size_t count)
{
    if (count)
        put_all(db,
                adm_db_prepare(db, INSERT " online = ?3, since = ?4, reason = ?5, address = ?6,"
                                          " doubted = NULL"),
                sightings, count);
}

/* A file without the row is new, and has missed everything so far. */
void adm_presence_heard(struct adm_db *db, int64_t utc_ms)
{
    sqlite3_stmt *upsert = adm_db_prepare(
        db, "INSERT INTO presence_state VALUES (1, ?1, 1, 0) ON CONFLICT DO UPDATE SET heard = ?1");
    sqlite3_bind_int64(upsert, 1, utc_ms);
    adm_db_step(db, upsert);
}

void adm_presence_note_gap(struct adm_db *db)
{
    execute(db, "UPDATE presence SET doubted = coalesce(" HEARD
                ", since) WHERE online AND doubted IS NULL");
    execute(db, "UPDATE presence_state SET gaps = gaps + 1");
}

static void end_doubted(struct adm_db *db, enum reason why)
{
    sqlite3_stmt *update = adm_db_prepare(
        db,
        "UPDATE presence SET online = 0, since = max(since, doubted), reason = ?, doubted = NULL"
        " WHERE doubted IS NOT NULL");
    adm_db_bind_text(update, 1, reason_name(why));
    adm_db_step(db, update);
}

void adm_presence_end_all(struct adm_db *db, enum reason why)
{
    adm_presence_note_gap(db);
    end_doubted(db, why);
}

static int64_t count_offline(struct adm_db *db)
{
    return adm_db_number(db, adm_db_prepare(db, "SELECT total - online FROM presence_count"));
}

#define OFFLINE_BY_USER " FROM presence WHERE NOT online GROUP BY username"
#define DELETE_THESE "DELETE FROM presence WHERE (client_id, username) IN "

/* The fewest rows that every user can be cut down to without deleting more than surplus. */
static int64_t fair_share(struct adm_db *db, int64_t surplus)
{
    struct buf counts = { 0 };
    sqlite3_stmt *users = adm_db_prepare(db, "SELECT count(*)" OFFLINE_BY_USER);
    while (adm_db_step(db, users))
        *BUF_PUSH(&counts, int32_t) = sqlite3_column_int(users, 0);
    int64_t low = 0;
    for (int64_t high = count_offline(db); low < high;) {
        int64_t share = (low + high) / 2;
        int64_t deleted = 0;
        for (size_t i = 0; i < BUF_COUNT(&counts, int32_t); i++) {
            int32_t count = BUF_ITEMS(&counts, int32_t)[i];
            deleted += count > share ? count - share : 0;
        }
        if (deleted > surplus)
            low = share + 1;
        else
            high = share;
    }
    buf_deinit(&counts);
    return low;
}

static void cut_down_to(struct adm_db *db, int64_t share)
{
    sqlite3_stmt *users =
        adm_db_prepare(db, "SELECT username, count(*)" OFFLINE_BY_USER " HAVING count(*) > ?");
    sqlite3_stmt *oldest = adm_db_prepare(
        db, DELETE_THESE "(SELECT client_id, username FROM presence"
                         " WHERE username = ? AND online = 0 ORDER BY since LIMIT ?)");
    sqlite3_bind_int64(users, 1, share);
    while (adm_db_step(db, users)) {
        adm_db_bind_text(oldest, 1, adm_db_text(users, 0));
        sqlite3_bind_int64(oldest, 2, sqlite3_column_int64(users, 1) - share);
        adm_db_step(db, oldest);
    }
}

/* Taking from the users with the most makes a flood of made-up ids push out only its own kind. One
 * query that ranks every row would do the same, but sorts them all in memory. */
void adm_presence_prune(struct adm_db *db, size_t max_offline)
{
    int64_t count = count_offline(db);
    if (count <= (int64_t)max_offline)
        return;
    int64_t kept = (int64_t)(max_offline - max_offline / 20);
    int64_t share = fair_share(db, count - kept);
    cut_down_to(db, share);
    /* The rest is less than a row for each user that has that share. */
    sqlite3_stmt *rest = adm_db_prepare(
        db, DELETE_THESE
        "(SELECT client_id, username FROM (SELECT client_id, username, min(since)" OFFLINE_BY_USER
        " HAVING count(*) = ? ORDER BY 3 LIMIT ?))");
    sqlite3_bind_int64(rest, 1, share);
    sqlite3_bind_int64(rest, 2, count_offline(db) - kept);
    adm_db_step(db, rest);
}

int64_t adm_presence_open_gap(struct adm_db *db)
{
    return adm_db_number(
        db, adm_db_prepare(db, "SELECT gaps FROM presence_state WHERE gaps > gaps_closed"));
}

/* An offline session knows neither why its client left nor its address, so a row that does is
 * changed only if the client has been back since. After a crash, the session's time is no better
 * than the row's. */
void adm_presence_confirm(struct adm_db *db, const struct adm_sighting *sightings, size_t count)
{
    sqlite3_stmt *upsert = adm_db_prepare(
        db,
        INSERT " online = ?3, since = ?4, reason = iif(?3, '', ?8), address = iif(?3, ?6, address),"
               " doubted = NULL WHERE ?3 OR online OR (?4 > since + 1000 AND reason != ?7)");
    adm_db_bind_text(upsert, 7, reason_name(REASON_BROKER_DOWN));
    adm_db_bind_text(upsert, 8, reason_name(REASON_EVENTS_LOST));
    put_all(db, upsert, sightings, count);
}

void adm_presence_close_gap(struct adm_db *db, int64_t gap)
{
    end_doubted(db, REASON_EVENTS_LOST);
    sqlite3_stmt *update = adm_db_prepare(db, "UPDATE presence_state SET gaps_closed = ?");
    sqlite3_bind_int64(update, 1, gap);
    adm_db_step(db, update);
}

/* The two conditions that have an index are written out only when in use, so that it is chosen. */
static sqlite3_stmt *prepare_filtered(struct adm_db *db, const char *head,
                                      const struct adm_presence_filter *filter, const char *tail)
{
    char *sql =
        mem_printf("%s" FILTER "%s%s %s", head, filter->client_id ? " AND client_id = ?3" : "",
                   filter->username ? " AND username = ?4" : "", tail);
    sqlite3_stmt *statement = adm_db_prepare(db, sql);
    free(sql);
    if (filter->online)
        sqlite3_bind_int(statement, 1, *filter->online);
    if (filter->text)
        adm_db_bind_text(statement, 2, filter->text);
    if (filter->client_id)
        adm_db_bind_text(statement, 3, filter->client_id);
    if (filter->username)
        adm_db_bind_text(statement, 4, filter->username);
    return statement;
}

static struct json_object *row_to_json(sqlite3_stmt *row)
{
    struct json_object *item = json_object_new_object();
    jsonx_set_text(item, "clientId", adm_db_text(row, 0));
    jsonx_set_text(item, "username", adm_db_text(row, 1));
    jsonx_set_bool(item, "online", sqlite3_column_int(row, 2));
    jsonx_set_time(item, "since", sqlite3_column_int64(row, 3));
    jsonx_set_text(item, "reason", adm_db_text(row, 4));
    jsonx_set_text(item, "address", adm_db_text(row, 5));
    return item;
}

/* A cursor is the length of the id, a colon, the id and the name. */
static bool read_cursor(const char *cursor, char **client_id, const char **username,
                        struct fault *fault)
{
    char *rest = NULL;
    size_t len = strtoul(cursor, &rest, 10);
    if (*rest != ':' || len > strlen(rest + 1))
        return fault_set(fault, FAULT_INVALID_INPUT, "cursor: is not from this list");
    *client_id = bytes_dup(bytes_of(rest + 1, len));
    *username = rest + 1 + len;
    return true;
}

bool adm_presence_list(struct adm_db *db, const struct adm_presence_filter *filter,
                       const char *cursor, size_t limit, struct json_object *items, size_t *total,
                       char **next, struct fault *fault)
{
    char *from_id = NULL;
    const char *from_name = NULL;
    *next = NULL;
    if (cursor && !read_cursor(cursor, &from_id, &from_name, fault))
        return false;
    adm_db_begin(db);
    *total = (size_t)adm_db_number(db, prepare_filtered(db, "SELECT count(*)", filter, ""));
    sqlite3_stmt *rows = prepare_filtered(
        db, "SELECT client_id, username, online, since, reason, address", filter,
        "AND (client_id, username) >= (?5, ?6) ORDER BY client_id, username LIMIT ?7");
    adm_db_bind_text(rows, 5, from_id);
    adm_db_bind_text(rows, 6, from_name);
    sqlite3_bind_int64(rows, 7, (int64_t)limit + 1);
    for (size_t count = 0; adm_db_step(db, rows); count++) {
        const char *id = adm_db_text(rows, 0);
        if (count < limit)
            json_object_array_add(items, row_to_json(rows));
        else
            *next = mem_printf("%zu:%s%s", strlen(id), id, adm_db_text(rows, 1));
    }
    bool listed = adm_db_end(db, fault);
    free(from_id);
    return listed;
}

bool adm_presence_count(struct adm_db *db, int64_t *online, int64_t *offline)
{
    adm_db_begin(db);
    *online = adm_db_number(db, adm_db_prepare(db, "SELECT online FROM presence_count"));
    *offline = count_offline(db);
    return adm_db_end(db, NULL);
}

void adm_presence_describe_users(struct adm_db *db, struct json_object *users)
{
    adm_db_begin(db);
    sqlite3_stmt *latest =
        adm_db_prepare(db, "SELECT online, since FROM presence WHERE username = ?"
                           " ORDER BY online DESC, since DESC LIMIT 1");
    for (size_t i = 0; i < json_object_array_length(users); i++) {
        struct json_object *user = json_object_array_get_idx(users, i);
        adm_db_bind_text(latest, 1, json_object_get_string(jsonx_get(user, "username")));
        if (!adm_db_step(db, latest))
            continue;
        bool online = sqlite3_column_int(latest, 0);
        jsonx_set_bool(user, "online", online);
        jsonx_set_time(user, "lastSeen", online ? 0 : sqlite3_column_int64(latest, 1));
        sqlite3_reset(latest);
    }
    adm_db_end(db, NULL);
}

bool adm_presence_forget(struct adm_db *db, const char *client_id, struct fault *fault)
{
    adm_db_begin(db);
    sqlite3_stmt *erase =
        adm_db_prepare(db, "DELETE FROM presence WHERE client_id = ? AND NOT online RETURNING 1");
    adm_db_bind_text(erase, 1, client_id);
    bool found = adm_db_number(db, erase);
    return adm_db_end(db, fault) &&
           (found ||
            fault_set(fault, FAULT_NOT_FOUND, "clientId: no such device is listed as offline"));
}

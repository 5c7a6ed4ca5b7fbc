#include "adminsrv/db/history.h"

#include "adminsrv/db/db.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

enum {
    HOUR_S = 60 * 60,
    DAY_S = 24 * HOUR_S,
    /* What the tiers hold after 30 days. So many points are kept whatever their age, or a clock
     * that is far ahead for a moment would erase them all. */
    FULL_COUNT = 361 + 5 * 60 + 42 * 12 + 28 * 24,
};

/* A point's key, which is also its column, and where the figure stands in the stats. */
#define FIGURES(X)                                   \
    X("clients", "/clients/connected")               \
    X("subscriptions", "/subscriptions")             \
    X("retained", "/retained")                       \
    X("queued", "/queued/messages")                  \
    X("messagesReceived", "/rates/messagesReceived") \
    X("messagesSent", "/rates/messagesSent")         \
    X("messagesDropped", "/rates/messagesDropped")   \
    X("bytesReceived", "/rates/bytesReceived")       \
    X("bytesSent", "/rates/bytesSent")               \
    X("brokerMemoryBytes", "/broker/memoryBytes")    \
    X("cpuPercent", "/machine/cpu/percent")          \
    X("memoryPercent", "/machine/memory/percent")

#define AS_ROW(key, pointer) { key, pointer },
#define AS_MEAN(key, pointer) ", avg(" key ")"
#define AS_PARAMETER(key, pointer) ", ?"
#define INTO_HISTORY " INTO history VALUES (?" FIGURES(AS_PARAMETER) ")"
#define MEANS_BY_STEP "SELECT time / ?1 * ?1" FIGURES(AS_MEAN) " FROM history"

static const struct {
    const char *key;
    const char *pointer;
} figures[] = { FIGURES(AS_ROW) };

/* Up to each age, points are this far apart. */
static const struct {
    int64_t age_s;
    int64_t step_s;
} tiers[] = {
    { HOUR_S, ADM_HISTORY_STEP_S },
    { 6L * HOUR_S, 60 },
    { 2L * DAY_S, 300 },
    { ADM_HISTORY_KEPT_S, HOUR_S },
};

void adm_history_add(struct adm_db *db, int64_t now_s, struct json_object *stats)
{
    adm_db_begin(db);
    /* A sample without brokerd's figures never displaces one with them. */
    sqlite3_stmt *insert = adm_db_prepare(
        db, jsonx_get(stats, "clients") ? "REPLACE" INTO_HISTORY : "INSERT OR IGNORE" INTO_HISTORY);
    sqlite3_bind_int64(insert, 1, now_s - now_s % ADM_HISTORY_STEP_S);
    for (int i = 0; i < (int)ARRAY_LEN(figures); i++) {
        struct json_object *value = NULL;
        if (json_pointer_get(stats, figures[i].pointer, &value) == 0 && value)
            sqlite3_bind_double(insert, i + 2, json_object_get_double(value));
    }
    adm_db_step(db, insert);
    adm_db_end(db, NULL);
}

void adm_history_thin(struct adm_db *db, int64_t now_s)
{
    adm_db_begin(db);
    sqlite3_stmt *merge = adm_db_prepare(db, "REPLACE INTO history " MEANS_BY_STEP
                                             " WHERE time < ?2 GROUP BY 1 HAVING max(time % ?1)");
    sqlite3_stmt *merged = adm_db_prepare(db, "DELETE FROM history WHERE time < ?2 AND time % ?1");
    for (size_t i = 1; i < ARRAY_LEN(tiers); i++) {
        /* Whole hours only: no step is ever averaged in two parts. */
        int64_t before_s = (now_s - tiers[i - 1].age_s) / HOUR_S * HOUR_S;
        sqlite3_stmt *both[] = { merge, merged };
        for (size_t j = 0; j < ARRAY_LEN(both); j++) {
            sqlite3_bind_int64(both[j], 1, tiers[i].step_s);
            sqlite3_bind_int64(both[j], 2, before_s);
            adm_db_step(db, both[j]);
        }
    }
    sqlite3_stmt *expired = adm_db_prepare(
        db, "DELETE FROM history WHERE time < ?1 AND time <= (SELECT time FROM history"
            " ORDER BY time DESC LIMIT 1 OFFSET ?2)");
    sqlite3_bind_int(expired, 2, FULL_COUNT);
    sqlite3_bind_int64(expired, 1, now_s - ADM_HISTORY_KEPT_S);
    adm_db_step(db, expired);
    adm_db_end(db, NULL);
}

int64_t adm_history_newest_s(struct adm_db *db)
{
    adm_db_begin(db);
    int64_t newest_s = adm_db_number(db, adm_db_prepare(db, "SELECT max(time) FROM history"));
    adm_db_end(db, NULL);
    return newest_s;
}

bool adm_history_has(struct adm_db *db, int64_t after_s, int64_t until_s)
{
    adm_db_begin(db);
    sqlite3_stmt *any =
        adm_db_prepare(db, "SELECT 1 FROM history WHERE time > ? AND time <= ? LIMIT 1");
    sqlite3_bind_int64(any, 1, after_s);
    sqlite3_bind_int64(any, 2, until_s);
    bool found = adm_db_number(db, any);
    adm_db_end(db, NULL);
    return found;
}

bool adm_history_move(struct adm_db *db, int64_t after_s, int64_t by_s)
{
    adm_db_begin(db);
    /* By way of negative times, so that no point lands on one that has yet to move. */
    sqlite3_stmt *out = adm_db_prepare(db, "UPDATE history SET time = -1 - time WHERE time > ?");
    sqlite3_bind_int64(out, 1, after_s);
    adm_db_step(db, out);
    sqlite3_stmt *back = adm_db_prepare(
        db, "UPDATE OR REPLACE history SET time = max(0, -1 - time + ?) WHERE time < 0");
    sqlite3_bind_int64(back, 1, by_s);
    adm_db_step(db, back);
    return adm_db_end(db, NULL);
}

int64_t adm_history_step_s(int64_t range_s)
{
    size_t i = 0;
    while (i + 1 < ARRAY_LEN(tiers) && range_s > tiers[i].age_s)
        i++;
    return tiers[i].step_s;
}

bool adm_history_read(struct adm_db *db, int64_t now_s, int64_t ahead_s, int64_t range_s,
                      struct json_object *items, struct fault *fault)
{
    adm_db_begin(db);
    sqlite3_stmt *rows =
        adm_db_prepare(db, MEANS_BY_STEP " WHERE time BETWEEN ?2 AND ?3 GROUP BY 1 ORDER BY 1");
    sqlite3_bind_int64(rows, 1, adm_history_step_s(range_s));
    sqlite3_bind_int64(rows, 2, now_s - range_s);
    sqlite3_bind_int64(rows, 3, now_s);
    while (adm_db_step(db, rows)) {
        struct json_object *point = json_object_new_object();
        int64_t time_s = sqlite3_column_int64(rows, 0) - ahead_s;
        jsonx_set_text(point, "time", clock_format(time_s * 1000, (char[CLOCK_TEXT_MAX]){ 0 }));
        for (int i = 0; i < (int)ARRAY_LEN(figures); i++) {
            if (sqlite3_column_type(rows, i + 1) == SQLITE_NULL)
                jsonx_set(point, figures[i].key, NULL);
            else
                jsonx_set_real(point, figures[i].key, sqlite3_column_double(rows, i + 1));
        }
        json_object_array_add(items, point);
    }
    return adm_db_end(db, fault);
}

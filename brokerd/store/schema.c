#include "brokerd/store/schema.h"

#include <stdlib.h>

#include "common/base/mem.h"

/* steps[n] takes version n to n + 1. A step that has been released never changes. */
static const char *const steps[BK_SCHEMA_VERSION] = {
    "CREATE TABLE journal (id INTEGER PRIMARY KEY, changes BLOB);"
    "CREATE TABLE messages (id INTEGER PRIMARY KEY, topic BLOB, payload BLOB, properties BLOB,"
    " sender BLOB, sender_name BLOB, path BLOB, created_ms INT, expires_ms INT, qos INT,"
    " retain INT);"
    "CREATE TABLE sessions (id INTEGER PRIMARY KEY, name BLOB, username BLOB, acl BLOB, kind INT,"
    " source INT, user_id INT, expiry_s INT, left_ms INT);"
    "CREATE TABLE subscriptions (id INTEGER PRIMARY KEY, filter BLOB, replay_after BLOB,"
    " session INT, options INT, identifier INT, replay_before INT);"
    "CREATE TABLE deliveries (id INTEGER PRIMARY KEY, identifiers BLOB, session INT, message INT,"
    " [group] INT, packet_id INT, flags INT);"
    "CREATE TABLE receipts (id INTEGER PRIMARY KEY);"
    "CREATE TABLE retained (id INTEGER PRIMARY KEY);"
    "CREATE TABLE delayed (id INTEGER PRIMARY KEY, due_ms INT);"
    "CREATE TABLE wills (id INTEGER PRIMARY KEY, message INT, delay_s INT, expiry_s INT);",

    "ALTER TABLE sessions ADD binding BLOB; ALTER TABLE sessions ADD certificate BLOB;"
    "ALTER TABLE sessions ADD address BLOB;"
    "ALTER TABLE messages ADD published_id INT; ALTER TABLE messages ADD pageable INT;"
    "ALTER TABLE messages ADD sequence INT;"
    "ALTER TABLE deliveries ADD topic BLOB;"
    "ALTER TABLE retained ADD source INT; ALTER TABLE retained ADD user_id INT;"
    "ALTER TABLE delayed ADD source INT; ALTER TABLE delayed ADD user_id INT;"
    "ALTER TABLE delayed ADD address BLOB; ALTER TABLE delayed ADD certificate BLOB;"
    "CREATE TABLE clock (id INTEGER PRIMARY KEY, broker_ms INT, utc_ms INT, latest_utc_ms INT,"
    " uptime_ms INT, synchronized INT, boot_id BLOB, checksum INT);"
    "CREATE TABLE notes (id INTEGER PRIMARY KEY, session INT, [key] BLOB, value BLOB,"
    " checksum INT);"
    "CREATE TABLE backlogs (id INTEGER PRIMARY KEY, session INT, durable INT, first INT, count INT,"
    " bytes INT, pinned_bytes INT, returnable INT, last_id INT, last_group INT, message INT,"
    " created_ms INT, expires_ms INT, checksum INT);"
    "CREATE TABLE chunks (id INTEGER PRIMARY KEY, count INT, checksums BLOB, entries BLOB,"
    " checksum INT);"
    "CREATE TABLE pins (id INTEGER PRIMARY KEY, count INT, checksum INT);"
    "CREATE TABLE losses (id INTEGER PRIMARY KEY, kind INT, name BLOB, username BLOB, reason BLOB,"
    " count INT, last_ms INT, checksum INT);"
    /* salvage.c takes the column after a record's fields for its checksum. */
    "ALTER TABLE messages ADD checksum INT; ALTER TABLE sessions ADD checksum INT;"
    "ALTER TABLE subscriptions ADD checksum INT; ALTER TABLE deliveries ADD checksum INT;"
    "ALTER TABLE receipts ADD checksum INT; ALTER TABLE retained ADD checksum INT;"
    "ALTER TABLE delayed ADD checksum INT; ALTER TABLE wills ADD checksum INT;"
    "ALTER TABLE journal ADD checksums BLOB;"
    /* How many rows the table of each kind has, so that missing ones can be counted. */
    "CREATE TABLE counts (kind INTEGER PRIMARY KEY, records INT);"
    "INSERT INTO counts VALUES (0, (SELECT count(*) FROM messages)),"
    " (1, (SELECT count(*) FROM sessions)), (2, (SELECT count(*) FROM subscriptions)),"
    " (3, (SELECT count(*) FROM deliveries)), (4, (SELECT count(*) FROM receipts)),"
    " (5, (SELECT count(*) FROM retained)), (6, (SELECT count(*) FROM delayed)),"
    " (7, (SELECT count(*) FROM wills)), (8, 0), (9, 0), (10, 0), (11, 0), (12, 0), (13, 0);",
};

/* Runs and frees text. */
static int run(sqlite3 *sql, char *text)
{
    int result = sqlite3_exec(sql, text, NULL, NULL, NULL);
    free(text);
    return result;
}

int bk_schema_migrate(sqlite3 *sql, int from)
{
    int result = SQLITE_OK;
    /* These two can be chosen only before anything is written. */
    if (from == 0)
        result = run(sql, mem_printf("PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL",
                                     BK_SCHEMA_PAGE_SIZE));
    if (result == SQLITE_OK)
        result = sqlite3_exec(sql, "BEGIN IMMEDIATE", NULL, NULL, NULL);
    for (int version = from; result == SQLITE_OK && version < BK_SCHEMA_VERSION; version++)
        result = sqlite3_exec(sql, steps[version], NULL, NULL, NULL);
    if (result != SQLITE_OK)
        return result;
    return run(sql, mem_printf("PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                               BK_SCHEMA_APPLICATION_ID, BK_SCHEMA_VERSION));
}

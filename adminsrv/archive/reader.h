/* Reading the history's files, which brokerd may be writing or deleting meanwhile. It needs no
 * running brokerd. Any thread; the calls block. */
#pragma once

#include <sqlite3.h>

#include "common/history/files.h"
#include "proto-ipc/model/rules.h"

/* Which messages are asked for. All is borrowed. */
struct adm_archive_query {
    const char *directory;
    const struct history_rules *rules;
    struct bytes filter; /* valid */
    const char *text;    /* that the topic must hold, ignoring ASCII case; or NULL */
    int64_t from_ms;     /* the first that counts, from 0 */
    int64_t to_ms;       /* the first that does not, up to HISTORY_LAST_MS + 1 */
    int64_t now_ms;
    int64_t deadline_ms; /* by the monotonic clock */
};

/* From first to last; empty if first is the greater. */
struct adm_key_range {
    int64_t first;
    int64_t last;
};

/* One open file, as it was at one moment. After a failure it gives no more rows. */
struct adm_archive_file {
    const struct adm_archive_query *query;
    struct history_name name;
    char *path;
    sqlite3 *db;
    struct buf statements;
    int result;
    struct adm_key_range indexed; /* the keys asked for that are in the index, */
    struct adm_key_range tail;    /* and those that are not yet */
};

/* NULL if it has gone, or holds nothing that is asked for. */
struct adm_archive_file *adm_archive_open(const struct adm_archive_query *query,
                                          struct history_name name);
/* Counts a file that is damaged, and fails for one that could not be read for another reason. */
bool adm_archive_close(struct adm_archive_file *file, size_t *damaged, struct fault *fault);

/* The statement lasts as long as the file is open. */
sqlite3_stmt *adm_archive_prepare(struct adm_archive_file *file, const char *sql);
/* Starts it anew, with the range as ?1 and ?2. */
void adm_archive_start(sqlite3_stmt *statement, struct adm_key_range range);
/* Whether there is another row. */
bool adm_archive_step(struct adm_archive_file *file, sqlite3_stmt *statement);
/* For work that takes few steps, since only those look at the deadline. */
bool adm_archive_in_time(struct adm_archive_file *file);
/* Valid until the next step. */
struct bytes adm_archive_bytes(sqlite3_stmt *statement, int column);

/* The lowest key of the topic's messages that are asked for and have not expired; INT64_MAX if the
 * topic is not asked for. */
int64_t adm_archive_first_key(const struct adm_archive_file *file, struct bytes topic);
/* Calls visit for each topic that is asked for, with range cut down to what has not expired. */
void adm_archive_each_topic(struct adm_archive_file *file, struct adm_key_range range,
                            void (*visit)(void *context, int64_t topic, struct adm_key_range range),
                            void *context);

/* One file of the history. Its messages are in the order of time. The calls block, and those that
 * return an int give SQLite's result; after a failure the file is only good for closing. */
#pragma once

#include <sqlite3.h>

#include "brokerd/core/api/content.h"
#include "common/history/files.h"
#include "proto-ipc/model/rules.h"

struct bk_history_connection;

struct bk_history_file {
    struct history_name name;
    char *path;
    int64_t first_ms; /* of its messages; 0 while it has none */
    int64_t last_key;
    int64_t changed_ms;  /* by the file system */
    uint64_t bytes;      /* on disk, with its WAL */
    uint64_t data_bytes; /* what it would take without the WAL; estimated between commits */
    bool writing;
    struct bk_history_connection *connection; /* NULL while it is closed */

    /* The archive's own. */
    int64_t doubt_ms; /* a message up to this time may be in it already */
    uint64_t keep_s;  /* by the present rules; 0 until that has been worked out */
    bool finished;    /* nothing more is added */
    bool damaged;
};

/* Touches nothing on disk. */
void bk_history_file_init(struct bk_history_file *file, const char *directory,
                          struct history_name name);
void bk_history_file_deinit(struct bk_history_file *file);

/* Sets bytes and changed_ms. False if it is not there. */
bool bk_history_file_measure(struct bk_history_file *file);
/* Finds first_ms and last_key, and syncs what a killed broker may have left unsynced. */
int bk_history_file_load(struct bk_history_file *file);
/* Whether it has this message. */
int bk_history_file_holds(struct bk_history_file *file, const struct bk_content *content,
                          bool *held);
/* Sets keep_s to the longest time for which one of its topics is kept. */
int bk_history_file_judge(struct bk_history_file *file, const struct history_rules *rules);

/* Opens it for writing, and creates it if need be. Its WAL stays near wal_bytes. */
int bk_history_file_begin(struct bk_history_file *file, uint64_t wal_bytes);
/* content is not older than last_key. */
int bk_history_file_append(struct bk_history_file *file, const struct bk_content *content);
/* Shows readers what has been appended, and adds their count to *stored. A kill does not undo it;
 * with sync, nor does a power cut undo this or any earlier commit. */
int bk_history_file_commit(struct bk_history_file *file, bool sync, uint64_t *stored);
/* Commits with a sync, makes it one file without a WAL, and closes it. */
int bk_history_file_seal(struct bk_history_file *file, uint64_t *stored);
/* Discards what has not been committed. */
void bk_history_file_close(struct bk_history_file *file);
/* False if it is still there, as on Windows while somebody reads it. */
bool bk_history_file_delete(struct bk_history_file *file);

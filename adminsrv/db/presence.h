/* The devices that have been seen, in admin.db: a row for each client id and user name, so that one
 * user's clients never change another's rows. Any thread.
 *
 * The rows follow brokerd's events. Where those have a gap, the rows are compared with brokerd's
 * own list of clients, page by page (adminsrv/monitor/roll_call.h). */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/fault.h"
#include "proto-ipc/reasons/reason.h"

struct adm_db;
struct json_object;

/* Beyond that, the user with the most loses those that have been away longest. */
enum { ADM_PRESENCE_MAX_OFFLINE = 200000 };

/* Texts are borrowed; NULL stands for "". */
struct adm_sighting {
    const char *client_id;
    const char *username;
    const char *address;
    const char *reason;
    int64_t since_ms;
    bool online;
};

/* These belong inside the caller's transaction. */

/* From events, in their order. */
void adm_presence_record(struct adm_db *db, const struct adm_sighting *sightings, size_t count);
/* The rows are right as of this time. */
void adm_presence_heard(struct adm_db *db, int64_t utc_ms);
/* Events have been missed since then. */
void adm_presence_note_gap(struct adm_db *db);
/* The same, and every connection has ended. */
void adm_presence_end_all(struct adm_db *db, enum reason why);
/* Down to a little below max_offline, if it is past that. */
void adm_presence_prune(struct adm_db *db, size_t max_offline);

/* The number of the latest gap, or 0 if that has been closed. */
int64_t adm_presence_open_gap(struct adm_db *db);
/* From brokerd's list of clients. */
void adm_presence_confirm(struct adm_db *db, const struct adm_sighting *sightings, size_t count);
/* The whole list has been confirmed since that gap, so whoever was not in it has left. */
void adm_presence_close_gap(struct adm_db *db, int64_t gap);

/* These are transactions of their own. */

/* NULL lets everything pass. */
struct adm_presence_filter {
    const bool *online;
    const char *client_id;
    const char *username;
    const char *text; /* in the id, the name or the address, in any ASCII case */
};

/* Appends up to limit items from cursor on, by client id. *next is the cursor of the one after
 * them, released with free(), or NULL. */
bool adm_presence_list(struct adm_db *db, const struct adm_presence_filter *filter,
                       const char *cursor, size_t limit, struct json_object *items, size_t *total,
                       char **next, struct fault *fault);
bool adm_presence_count(struct adm_db *db, int64_t *online, int64_t *offline);
/* Sets "online" and "lastSeen" on each of an array's objects whose "username" has been seen. */
void adm_presence_describe_users(struct adm_db *db, struct json_object *users);
/* Only an id that is offline. */
bool adm_presence_forget(struct adm_db *db, const char *client_id, struct fault *fault);

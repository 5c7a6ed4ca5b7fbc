/* What the files of this directory share. */
#pragma once

#include <stdatomic.h>

#include <uv.h>

#include "adminsrv/state/change.h"
#include "proto-ipc/rpc/client.h"

struct adm_state {
    char *path;
    char etag_key[PASSWORD_SECRET_SIZE]; /* stands still once the state is open */
    /* The document changes only with both locks held, so either is enough for reading it. */
    uv_mutex_t changing; /* held through a whole transaction; taken first */
    uv_mutex_t reading;  /* held briefly */
    struct document document;
    uv_stat_t file; /* as it was when last read or written; under changing */

    struct ipc_client *client;
    uint64_t transaction; /* the number of the last one; under changing */
    atomic_bool broker_up;
    struct adm_ticker *watcher;
    int64_t next_look_ms; /* these two are the watcher's own */
    int64_t next_sync_ms;
};

/* file.c. The caller of each holds `changing`. */

/* The first reading. A file that is missing or of an older version is written, if the disk allows.
 */
bool adm_file_open(struct adm_state *state, struct fault *fault);
/* Reads users.json if it is not what was last read or written, and writes it if it is missing. */
bool adm_file_follow(struct adm_state *state, struct fault *fault);
/* Writes the document as it will be after delta, and only then applies delta. */
bool adm_file_write(struct adm_state *state, struct delta *delta, struct fault *fault);

/* change.c. The caller of each holds `changing`. */

/* Has brokerd read users.json again if it runs another. False if it is down, or could not. */
bool adm_change_sync_broker(struct adm_state *state);
/* Records an mqttAuth from config.json, unless it has been recorded before. */
bool adm_change_record_config(struct adm_state *state, struct json_object *mqtt_auth,
                              struct fault *fault);

/* watcher.c: the thread that notices brokerd coming and going. */
struct adm_ticker *adm_watcher_start(struct adm_state *state);

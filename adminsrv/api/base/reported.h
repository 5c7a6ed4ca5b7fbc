/* A collection whose items run in brokerd, as bridges and sinks do. Replies add what brokerd
 * reports of each: its state, lastError, since and counters. */
#pragma once

#include "adminsrv/api/base/collection.h"
#include "proto-ipc/reasons/reason.h"

struct adm_reported {
    struct adm_collection collection;
    const char *command;       /* that lists the reports */
    const char *waiting_state; /* of one that is enabled, but has no report */
    adm_revise_fn *merge;      /* its stored is NULL for a new item */
    /* Optional: hides more from a caller who is not an admin. */
    void (*hide)(struct json_object *item);
    enum reason created;
    enum reason updated;
    enum reason deleted;
};

/* For merge: checks what all bodies have in common, and drops the reported keys from it, so that
 * what a GET answered may be sent back as it is. */
bool adm_reported_check_body(const struct adm_reported *kind, struct json_object *body,
                             struct json_object *stored, struct fault *fault);

typedef bool adm_reported_fn(const struct adm_reported *kind, struct adm_request *request,
                             struct adm_reply *reply, struct fault *fault);
adm_reported_fn adm_reported_list;
adm_reported_fn adm_reported_get;
adm_reported_fn adm_reported_create;
adm_reported_fn adm_reported_update;
adm_reported_fn adm_reported_delete;

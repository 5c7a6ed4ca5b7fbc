/* Requests that outlast one turn of the loop: long ones, which are worked off a slice per turn so
 * that traffic flows meanwhile, and those whose answer waits for the store. */
#pragma once

#include "brokerd/control/request/command.h"
#include "common/containers/list.h"

struct bk_jobs;

/* Embedded in whatever the work needs. Its maker sets the first three members. */
struct bk_job {
    /* Does some tens of microseconds' work; false once there is none left. Other code runs between
     * two steps, so a job keeps its place by key and never by pointer. */
    bool (*step)(struct bk_job *job);
    /* Frees the job, and returns its result so far. */
    struct json_object *(*finish)(struct bk_job *job);
    /* It changes what is stored: it keeps pace with the disk, and is answered once committed. */
    bool writes;

    /* Set by a step that needs something from the disk: the next comes once that has been read. */
    bool awaits_read;
    uint64_t reads;
    bool worked_off;
    uint64_t mark; /* the change that it waits for, or 0 */
    struct bk_broker *broker;
    struct ipc_call *call;
    struct list_node in_jobs;
};

struct bk_jobs *bk_jobs_open(struct bk_broker *broker);
void bk_jobs_close(struct bk_jobs *jobs);

/* Takes job and call. A short job ends before this returns. */
void bk_job_start(struct bk_broker *broker, struct bk_job *job, struct ipc_call *call);
/* Takes result, and answers with it once all changes so far are committed. */
void bk_reply_when_stored(struct bk_broker *broker, struct ipc_call *call,
                          struct json_object *result);
/* To be asked before changing what is stored. */
bool bk_check_store(const struct bk_broker *broker, struct fault *fault);

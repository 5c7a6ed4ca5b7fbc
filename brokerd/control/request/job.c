/* Jobs take turns, one slice in each turn of the loop however many there are. The idle handle runs
 * while one of them has work; the check handle looks after those that wait for a commit, which
 * wakes the loop by itself. */
#include "brokerd/control/request/job.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/request/standing.h"
#include "brokerd/core/store.h"
#include "common/text/jsonx.h"
#include "proto-ipc/reasons/reason.h"

enum { SLICE_NS = 500000, MAX_UNCOMMITTED = 16384 };

struct bk_jobs {
    struct bk_broker *broker;
    struct list working;
    struct list waiting;
    uv_idle_t idle;
    uv_check_t check;
};

struct stored_reply {
    struct bk_job job;
    struct json_object *result;
};

static void work(uv_idle_t *idle);
static void look_for_commits(uv_check_t *check);

static struct bk_job *job_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct bk_job, in_jobs);
}

static void end(struct bk_job *job, const struct fault *fault)
{
    struct ipc_call *call = job->call;
    struct json_object *result = job->finish(job);
    if (fault) {
        json_object_put(result);
        ipc_call_fail(call, fault);
    } else {
        ipc_call_reply(call, result);
    }
}

/* Decides what becomes of a job that is in neither list. */
static void place(struct bk_jobs *jobs, struct bk_job *job)
{
    struct fault fault;
    job->awaits_read &= job->reads == bk_core_store_reads(jobs->broker->core);
    if (job->awaits_read) {
        list_append(&jobs->waiting, &job->in_jobs);
        uv_check_start(&jobs->check, look_for_commits);
    } else if (bk_core_store_committed(jobs->broker->core, job->mark)) {
        if (job->worked_off) {
            end(job, NULL);
            return;
        }
        list_append(&jobs->working, &job->in_jobs);
        uv_idle_start(&jobs->idle, work);
    } else if (bk_check_store(jobs->broker, &fault)) {
        bk_core_store_await(jobs->broker->core, job->mark);
        list_append(&jobs->waiting, &job->in_jobs);
        uv_check_start(&jobs->check, look_for_commits);
    } else {
        fault_prepend(&fault, "the change is not stored yet: ");
        end(job, &fault);
    }
}

static void run_slice(struct bk_jobs *jobs, struct bk_job *job)
{
    const struct bk_core *core = jobs->broker->core;
    uint64_t deadline_ns = uv_hrtime() + SLICE_NS;
    do
        job->worked_off = !job->step(job);
    while (!job->worked_off && !job->awaits_read && uv_hrtime() < deadline_ns);
    job->reads = bk_core_store_reads(core);
    /* Clients' acknowledgements wait for the same commits, so these must stay small. */
    uint64_t mark = bk_core_store_mark(core);
    if (job->writes && job->worked_off)
        job->mark = mark;
    else if (job->writes && mark > MAX_UNCOMMITTED)
        job->mark = mark - MAX_UNCOMMITTED;
    place(jobs, job);
}

static void work(uv_idle_t *idle)
{
    struct bk_jobs *jobs = idle->data;
    bk_broker_wake(jobs->broker);
    run_slice(jobs, job_of(list_shift(&jobs->working)));
    if (!jobs->working.first)
        uv_idle_stop(idle);
}

static void look_for_commits(uv_check_t *check)
{
    struct bk_jobs *jobs = check->data;
    struct list waiting = jobs->waiting;
    jobs->waiting = (struct list){ 0 };
    while (waiting.first)
        place(jobs, job_of(list_shift(&waiting)));
    if (!jobs->waiting.first)
        uv_check_stop(check);
}

void bk_job_start(struct bk_broker *broker, struct bk_job *job, struct ipc_call *call)
{
    job->broker = broker;
    job->call = call;
    run_slice(broker->jobs, job);
}

static struct json_object *finish_stored_reply(struct bk_job *job)
{
    struct stored_reply *reply = CONTAINER_OF(job, struct stored_reply, job);
    struct json_object *result = reply->result;
    free(reply);
    return result;
}

void bk_reply_when_stored(struct bk_broker *broker, struct ipc_call *call,
                          struct json_object *result)
{
    struct stored_reply *reply = mem_alloc(sizeof *reply);
    reply->result = result;
    reply->job = (struct bk_job){ .finish = finish_stored_reply,
                                  .worked_off = true,
                                  .mark = bk_core_store_mark(broker->core),
                                  .call = call };
    place(broker->jobs, &reply->job);
}

bool bk_check_store(const struct bk_broker *broker, struct fault *fault)
{
    return bk_core_store_verdict(broker->core, BK_REQUEST_ADMINISTER) == BK_SERVE ||
           (bk_check_serves(broker, fault) &&
            fault_set(fault, FAULT_UNAVAILABLE, "%s", reason_meaning(REASON_STORE_FAILING)));
}

struct bk_jobs *bk_jobs_open(struct bk_broker *broker)
{
    struct bk_jobs *jobs = mem_zalloc(sizeof *jobs);
    jobs->broker = broker;
    uv_idle_init(broker->loop, &jobs->idle);
    uv_check_init(broker->loop, &jobs->check);
    jobs->idle.data = jobs->check.data = jobs;
    return jobs;
}

static void check_closed(uv_handle_t *check)
{
    free(check->data);
}

static void idle_closed(uv_handle_t *idle)
{
    struct bk_jobs *jobs = idle->data;
    uv_close((uv_handle_t *)&jobs->check, check_closed);
}

void bk_jobs_close(struct bk_jobs *jobs)
{
    struct fault stopping;
    fault_format(&stopping, FAULT_UNAVAILABLE, "brokerd is stopping");
    while (jobs->working.first)
        end(job_of(list_shift(&jobs->working)), &stopping);
    while (jobs->waiting.first)
        end(job_of(list_shift(&jobs->waiting)), &stopping);
    uv_check_stop(&jobs->check);
    uv_close((uv_handle_t *)&jobs->idle, idle_closed);
}

#include "brokerd/control/sinks/errand.h"

#include "brokerd/app/broker.h"

/* Quick errands and slow ones each have a line, whose first is running. */
static struct list *line_of(const struct bk_errand *errand)
{
    return &errand->broker->errands[errand->is_slow];
}

static void run(uv_work_t *work)
{
    struct bk_errand *errand = CONTAINER_OF(work, struct bk_errand, work);
    errand->result = errand->run(errand, &errand->fault);
}

static void end(struct bk_errand *errand)
{
    struct bk_broker *broker = errand->broker;
    struct ipc_call *call = errand->call;
    struct json_object *result = errand->result;
    struct fault fault = errand->fault;
    list_remove(line_of(errand), &errand->in_line);
    if (broker->sinks)
        bk_broker_wake(broker);
    errand->finish(errand, broker->sinks ? broker : NULL, result);
    if (result)
        ipc_call_reply(call, result);
    else
        ipc_call_fail(call, &fault);
}

static void done(uv_work_t *work, int status)
{
    (void)status; /* the work is never cancelled */
    struct bk_errand *errand = CONTAINER_OF(work, struct bk_errand, work);
    struct bk_broker *broker = errand->broker;
    struct list *line = line_of(errand);
    do {
        end(errand);
        errand = line->first ? CONTAINER_OF(line->first, struct bk_errand, in_line) : NULL;
    } while (errand && !broker->sinks);
    if (errand)
        uv_queue_work(broker->loop, &errand->work, run, done);
}

void bk_errand_start(struct bk_broker *broker, struct bk_errand *errand, struct ipc_call *call)
{
    errand->broker = broker;
    errand->call = call;
    fault_format(&errand->fault, FAULT_UNAVAILABLE, "the broker is stopping");
    list_append(line_of(errand), &errand->in_line);
    if (line_of(errand)->first == &errand->in_line)
        uv_queue_work(broker->loop, &errand->work, run, done);
}

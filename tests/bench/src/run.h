/* One thread's share of a load: its loop, its brokers and the result. A load is written as plain
 * steps, and turns the loop while it waits. The first failure, on any thread, ends every wait. */
#pragma once

#include "common/containers/list.h"
#include "common/text/jsonx.h"
#include "tests/bench/src/crew.h"
#include "tests/bench/src/endpoint.h"
#include "tests/bench/src/histogram.h"
#include "tests/bench/src/logins.h"
#include "tests/bench/src/usage.h"

#define NS_PER_S 1e9

struct run {
    const struct options *options; /* with this thread's share of clients and rate */
    struct crew *crew;
    uint32_t first; /* the N of the load that earlier threads have */
    uv_async_t met;
    uv_loop_t loop;
    uv_timer_t heartbeat;
    struct endpoint for_publishers;
    struct endpoint for_subscribers;
    struct logins logins;
    struct buf properties; /* of every publish */
    uint32_t tag;          /* in client ids, to keep runs apart */
    struct list unflushed; /* clients with output */
    struct list pinging;   /* clients that are online, the next to ping first */
    bool hurried;          /* the next turn is not to wait */
    uint64_t shown_ns;     /* when progress was last shown */
    struct json_object *result;
    bool unsound; /* a message was lost, doubled or out of order */
    bool failed;
};

/* The clocks and the watched processes at one moment. */
struct sample {
    uint64_t time_ns;
    int64_t own_cpu_ms;
    struct usage broker;
};

/* Gives up on a count that has stopped changing. Starts zeroed. */
struct patience {
    uint64_t count;
    uint64_t since_ns;
};

/* A failure is recorded as by run_fail(). Borrows options and crew. */
void run_init(struct run *run, const struct options *options, struct crew *crew, uint32_t first);
void run_deinit(struct run *run);
void run_fail(struct run *run, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Sends what the clients have written, then waits for events and handles them. */
void run_turn(struct run *run);
/* Shows count as progress. False after a failure, or once count has stood still for --timeout. */
bool run_persists(struct run *run, struct patience *patience, const char *what, uint64_t count);
void run_show(struct run *run, const char *what, uint64_t count);

/* In the rest all threads meet, and counts are added up, so that each has the whole result. */

struct sample run_sample(struct run *run);
void run_report_count(struct run *run, const char *key, uint64_t count);
/* Adds to the result how fast count things, each called unit, happened between two samples, and
 * at what cost. */
void run_report_cost(struct run *run, const struct sample *from, const struct sample *to,
                     uint64_t count, const char *unit);
/* Adds the memory that count things took. */
void run_report_memory(struct run *run, const struct sample *from, const struct sample *to,
                       uint64_t count, const char *unit);
void run_report_latency(struct run *run, const struct histogram *own_ns);
void run_report_faults(struct run *run, uint64_t lost, uint64_t duplicated, uint64_t disordered);

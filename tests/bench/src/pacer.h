/* Wakes a loop on every full millisecond from a start. libuv's own timers are up to a millisecond
 * late, which would count as the broker's latency. */
#pragma once

#include <uv.h>

enum { PACER_TICK_NS = 1000000 };

struct pacer;

/* start_ns is on the clock of uv_hrtime(). */
struct pacer *pacer_new(uv_loop_t *loop, uint64_t start_ns);
void pacer_free(struct pacer *pacer); /* accepts NULL */

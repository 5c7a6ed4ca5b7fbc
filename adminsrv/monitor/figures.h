/* Gathers the figures of GET stats from brokerd and from the machine. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/platform/machine.h"

struct json_object;
struct adm_app;

enum { ADM_RATE_COUNT = 5, ADM_RATE_READINGS = 15 };

/* The counters as they last stood. A zeroed one has seen none. */
struct adm_rate_meter {
    int64_t read_ms;
    int64_t uptime_s;
    int64_t counters[ADM_RATE_COUNT];
};

/* The latest readings of one run of brokerd, oldest first. A zeroed one has none. */
struct adm_rate_window {
    struct adm_rate_meter readings[ADM_RATE_READINGS];
    size_t count;
};

/* All but `rates`, `machine` and `attention`. Blocks on brokerd; the caller owns the result. */
struct json_object *adm_figures_gather(struct adm_app *app);
/* `machine`, with the CPU's load since the sampler was last used. */
struct json_object *adm_figures_machine(struct machine_sampler *sampler, const char *data_dir);
/* `rates` since the meter was last used; NULL unless brokerd ran all the while. */
struct json_object *adm_figures_rates(struct adm_rate_meter *meter, struct json_object *stats,
                                      int64_t now_ms);
/* The same, since the oldest reading in the window. Devices that all report every 10 seconds would
 * otherwise show as 0, 15, 0, 0. */
struct json_object *adm_figures_mean_rates(struct adm_rate_window *window,
                                           struct json_object *stats, int64_t now_ms);

/* The member at a JSON pointer such as "/clients/connected"; NULL if null or absent. Borrowed. */
struct json_object *adm_figure(struct json_object *stats, const char *pointer);

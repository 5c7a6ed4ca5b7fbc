/* Reads the figures for signs of trouble, and keeps the app's problems up to date. One thread at
 * a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "adminsrv/monitor/usage.h"

struct json_object;
struct adm_app;

enum { ADM_REFUSAL_WINDOW_S = 60 };

/* The state that is kept between checks. Start it zeroed, with started_ms set. */
struct adm_checks {
    int64_t started_ms;
    bool broker_seen;
    bool broker_missed; /* a broker_down event has been raised, and no broker_up since */
    struct adm_usage_checks usage;
    int64_t refused_total;
    struct {
        int64_t second;
        int64_t count;
    } refusals[ADM_REFUSAL_WINDOW_S];
};

void adm_checks_run(struct adm_checks *checks, struct adm_app *app, struct json_object *stats,
                    int64_t now_ms);

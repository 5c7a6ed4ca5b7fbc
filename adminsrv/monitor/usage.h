/* The problems that follow from how full the broker is. brokerd stores all that they rest on, so
 * they come back by themselves after a restart of either daemon. */
#pragma once

#include <stdint.h>

struct adm_app;
struct json_object;

/* The client under whose name a problem stands. */
struct adm_usage_subject {
    char name[272];
    int64_t seen_ms;
};

/* Starts zeroed. */
struct adm_usage_checks {
    struct adm_usage_subject all_queues;
    struct adm_usage_subject one_queue;
};

/* The reply of GET usage, which the caller owns; NULL while brokerd does not answer. */
struct json_object *adm_usage_fetch(struct adm_app *app);
/* "sensor-7" for a client and "bridge:cloud" for another receiver; released with free(). */
char *adm_usage_name(struct json_object *item);
void adm_usage_check(struct adm_usage_checks *checks, struct adm_app *app, int64_t now_ms);

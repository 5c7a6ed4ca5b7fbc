/* The problems that follow from how full the broker is. brokerd stores all that they rest on, so
 * they come back by themselves after a restart of either daemon. */
#pragma once

#include <stdint.h>

struct adm_app;
struct json_object;

/* The reply of GET usage, which the caller owns; NULL while brokerd does not answer. */
struct json_object *adm_usage_fetch(struct adm_app *app);
/* "sensor-7" for a client and "bridge:cloud" for another receiver; released with free(). */
char *adm_usage_name(struct json_object *item);
void adm_usage_check(struct adm_app *app, int64_t now_ms);

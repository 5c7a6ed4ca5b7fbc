/* Carries on where a stopped Mosquitto left off: its retained messages, its sessions with what
 * waits in them, and then its bridges. */
#pragma once

#include "adminsrv/ctl/base/command.h"
#include "adminsrv/ctl/mosquitto/database.h"

/* What Mosquitto saved. A zeroed one stands for nothing. */
struct ctl_saved {
    struct buf file;
    struct ctl_database database;
    int64_t saved_utc_ms;
};

/* Changes nothing. preview is the report of a dry run. Fails if Mosquitto still runs, or if its
 * database cannot be read. */
bool ctl_switch_over_prepare(struct ctl_call *call, struct json_object *preview,
                             struct ctl_saved *saved);
/* After the import, to whose report it adds "switchOver". Fails only if a request does. */
bool ctl_switch_over(struct ctl_call *call, const struct ctl_saved *saved,
                     struct json_object *report);
void ctl_saved_deinit(struct ctl_saved *saved);

/* What most commands do: one request to the route of their row. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Runners for rows that need nothing of their own. The fields are the query. */
bool ctl_run_list(struct ctl_call *call);
bool ctl_run_show(struct ctl_call *call);
bool ctl_run_delete(struct ctl_call *call);
bool ctl_run_enable(struct ctl_call *call);
bool ctl_run_disable(struct ctl_call *call);

/* Sends body to the row's route, and prints the reply with --json; to people, success is silent. */
bool ctl_change(struct ctl_call *call, const char *method, struct json_object *body);

#define CTL_SEARCH_OPTION "--search TEXT", CTL_TEXT, "q", "only those that contain TEXT"
#define CTL_LIMIT_OPTION "--limit N", CTL_NUMBER, NULL, "at most N"

extern const struct ctl_option ctl_paging_options[];

/* The commands that look at or act on live traffic, and what they keep between requests. Their
 * arguments and results are those of the REST routes (docs/ipc.md). Event-loop thread only. */
#pragma once

#include "brokerd/control/control.h"

struct bk_operations {
    struct bk_jobs *jobs;
    struct bk_watches *watches;
    struct bk_sys *sys;
    int64_t started_ms;
};

/* Once the core and the bridges exist. Borrows broker. */
struct bk_operations *bk_operations_open(struct bk_broker *broker);
/* Before the core is freed. Fails the calls that are still open; the loop must turn once more.
 * Accepts NULL. */
void bk_operations_close(struct bk_operations *operations);

bk_command_fn bk_command_stats;
bk_command_fn bk_command_clients_get;
bk_command_fn bk_command_explain;
bk_command_fn bk_command_watch_open;
bk_command_fn bk_command_watch_read;
bk_command_fn bk_command_watch_close;

bk_slow_command_fn bk_command_clients_list;
bk_slow_command_fn bk_command_clients_delete;
bk_slow_command_fn bk_command_subscriptions_list;
bk_slow_command_fn bk_command_retained_list;
bk_slow_command_fn bk_command_retained_delete;
bk_slow_command_fn bk_command_retained_import;
bk_slow_command_fn bk_command_topics_list;
bk_slow_command_fn bk_command_delayed_list;
bk_slow_command_fn bk_command_delayed_delete;
bk_slow_command_fn bk_command_publish;

/* What the commands on live traffic keep between requests: jobs, watches and $SYS. */
#pragma once

struct bk_broker;

/* Once the core and the bridges exist. */
void bk_operations_open(struct bk_broker *broker);
/* Before the core is freed. Fails the calls that are still open; the loop must turn once more.
 * Does nothing if they were never opened. */
void bk_operations_close(struct bk_broker *broker);

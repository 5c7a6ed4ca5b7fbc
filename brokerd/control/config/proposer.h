/* Checks the users.json that adminsrv wants next, and offers it to the cluster's log. Event-loop
 * thread only. */
#pragma once

#include "brokerd/control/request/command.h"

struct bk_proposer;

/* Borrows broker. */
struct bk_proposer *bk_proposer_open(struct bk_broker *broker);
void bk_proposer_close(struct bk_proposer *proposer); /* accepts NULL */

/* Answers adminsrv, if the core has an outcome by now. */
void bk_proposer_review(struct bk_proposer *proposer);

bk_slow_command_fn bk_command_state_propose;

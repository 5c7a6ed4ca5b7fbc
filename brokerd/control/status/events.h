/* Handing events to adminsrv: by events.read, and through a file at a stop. Event-loop thread
 * only. */
#pragma once

#include "brokerd/control/request/command.h"

bk_command_fn bk_command_events_read;

/* Once no more events can come: leaves those that were not collected. Blocks on the disk. */
void bk_control_leave_events(struct bk_broker *broker);

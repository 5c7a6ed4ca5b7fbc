/* The commands that adminsrv sends (docs/dev/ipc.md), and the table that dispatches them.
 * Event-loop thread only. */
#pragma once

#include "common/base/fault.h"

struct bk_broker;
struct bk_control;

/* Borrows broker, which is first used when the loop runs. Open this before users.json is read:
 * adminsrv takes a socket that nobody listens on to mean that the file is yet to be read. */
struct bk_control *bk_control_open(struct bk_broker *broker, struct fault *fault);
/* Accepts NULL. */
void bk_control_close(struct bk_control *control);

/* The commands that adminsrv sends (docs/ipc.md), and the table that dispatches them. Event-loop
 * thread only. */
#pragma once

#include "common/base/fault.h"
#include "proto-ipc/rpc/server.h"

struct bk_broker;
struct bk_control;

/* Borrows broker, which is first used when the loop runs. Open this before users.json is read:
 * adminsrv takes a socket that nobody listens on to mean that the file is yet to be read. */
struct bk_control *bk_control_open(struct bk_broker *broker, struct fault *fault);
/* Accepts NULL. */
void bk_control_close(struct bk_control *control);

/* A handler that answers at once. args is a borrowed object whose members are still unchecked.
 * Returns the result, or NULL with a fault. */
typedef struct json_object *bk_command_fn(struct bk_broker *broker, struct json_object *args,
                                          struct fault *fault);
/* A handler that may answer later, with ipc_call_reply() or ipc_call_fail(); args lasts until
 * then. It must answer even if the broker stops meanwhile. */
typedef void bk_slow_command_fn(struct bk_broker *broker, struct json_object *args,
                                struct ipc_call *call);

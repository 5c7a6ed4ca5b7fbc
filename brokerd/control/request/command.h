/* The two kinds of handler for a command from adminsrv. Their arguments and results are mostly
 * those of the REST routes (docs/dev/ipc.md). Event-loop thread only. */
#pragma once

#include "common/base/fault.h"
#include "proto-ipc/rpc/server.h"

struct bk_broker;

/* A handler that answers at once. args is a borrowed object whose members are still unchecked.
 * Returns the result, or NULL with a fault. */
typedef struct json_object *bk_command_fn(struct bk_broker *broker, struct json_object *args,
                                          struct fault *fault);
/* A handler that may answer later, with ipc_call_reply() or ipc_call_fail(); args lasts until
 * then. It must answer even if the broker stops meanwhile. */
typedef void bk_slow_command_fn(struct bk_broker *broker, struct json_object *args,
                                struct ipc_call *call);

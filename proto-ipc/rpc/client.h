/* Calls to brokerd. Any number of threads may call at once. A request is sent at most once, and
 * the socket is dialled on demand, so a brokerd that has just started is reached at once. */
#pragma once

#include "common/base/fault.h"

struct json_object;
struct ipc_client;

enum ipc_outcome {
    IPC_ANSWERED,
    IPC_REFUSED,    /* brokerd answered with an error, or the request is too large to send */
    IPC_UNANSWERED, /* down, too slow, or gone in mid-call: the command may or may not have run */
};

/* Succeeds whether or not brokerd is up. */
struct ipc_client *ipc_client_open(const char *path, struct fault *fault);
/* No call may be under way. Accepts NULL. */
void ipc_client_close(struct ipc_client *client);

/* Blocks, and takes args (NULL for none). Sets either *result, which the caller owns, or fault. */
enum ipc_outcome ipc_client_call(struct ipc_client *client, const char *command,
                                 struct json_object *args, int timeout_ms,
                                 struct json_object **result, struct fault *fault);

/* The serving end of broker.ipc. Requests are received and parsed on nng's threads, and handed to
 * a libuv loop; everything here is called on that loop's thread. */
#pragma once

#include <uv.h>

#include "common/base/fault.h"

struct json_object;
struct ipc_server;
struct ipc_call;

/* Must end call exactly once, now or later. command and args (an object) last until then. */
typedef void ipc_request_fn(void *context, const char *command, struct json_object *args,
                            struct ipc_call *call);

/* Listens at path, for the owner only. */
struct ipc_server *ipc_server_open(uv_loop_t *loop, const char *path, ipc_request_fn *requested,
                                   void *context, struct fault *fault);
/* No request is delivered afterwards. Calls that are still open must be ended as usual; their
 * answers go nowhere. Accepts NULL. */
void ipc_server_close(struct ipc_server *server);

/* Both end the call. The first takes result, which may be NULL for {}. */
void ipc_call_reply(struct ipc_call *call, struct json_object *result);
void ipc_call_fail(struct ipc_call *call, const struct fault *fault);

/* The envelope of what adminsrv and brokerd say to each other (docs/dev/ipc.md). */
#pragma once

#include <nng/nng.h>

#include "common/base/bytes.h"
#include "common/base/fault.h"

struct json_object;

enum {
    IPC_VERSION = 1,
    IPC_MAX_MESSAGE_BYTES = 64 << 20,
};

/* nng's address for a socket path, released with free(). */
char *ipc_url(const char *path);

/* These take their JSON argument, which may be NULL for {}. The caller owns the result. */
struct json_object *ipc_request_new(const char *command, struct json_object *args);
struct json_object *ipc_result_new(struct json_object *result);
struct json_object *ipc_error_new(const struct fault *fault);

/* Returns the message, which the caller owns; command and args borrow from it. */
struct json_object *ipc_request_read(struct bytes text, const char **command,
                                     struct json_object **args, struct fault *fault);
/* Returns the result, which the caller owns, or NULL with the error that the reply carries. */
struct json_object *ipc_reply_read(struct bytes text, struct fault *fault);

/* Takes message. NULL if it is too large for the other side. */
nng_msg *ipc_encode(struct json_object *message, struct fault *fault);
/* Turns the status of an nng call into a fault. */
bool ipc_check(int status, const char *subject, struct fault *fault);

/* nng's limit on what it receives, which counts its own header too. */
enum { IPC_RECEIVE_LIMIT_BYTES = IPC_MAX_MESSAGE_BYTES + 64 };

/* A command that blocks, and so runs on libuv's pool. Others use that pool too, so only two run at
 * once, and the rest wait their turn. */
#pragma once

#include <uv.h>

#include "brokerd/control/request/command.h"
#include "common/containers/list.h"

/* Embedded in whatever the work needs. Its maker sets the first three members. */
struct bk_errand {
    /* On the pool. Returns the result, or NULL with a fault. */
    struct json_object *(*run)(struct bk_errand *errand, struct fault *fault);
    /* Back on the loop, where it frees the errand. broker is NULL if that has stopped meanwhile. */
    void (*finish)(struct bk_errand *errand, struct bk_broker *broker, struct json_object *result);
    bool is_slow; /* it may wait for a server, so it leaves a place for the others */

    struct bk_broker *broker;
    struct ipc_call *call;
    struct json_object *result;
    struct fault fault;
    struct list_node in_line;
    uv_work_t work;
};

/* Takes errand and call. */
void bk_errand_start(struct bk_broker *broker, struct bk_errand *errand, struct ipc_call *call);

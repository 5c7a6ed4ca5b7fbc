/* The administrator's publish, which takes the path of any client's with every right. */
#pragma once

#include "brokerd/control/request/command.h"
#include "brokerd/core/api/content.h"
#include "common/base/buf.h"

bk_slow_command_fn bk_command_publish;

struct bk_core;

/* content borrows from the rest, and from the arguments. */
struct bk_publish_request {
    struct bk_content content;
    struct buf payload;
    struct buf properties;
};

/* request starts zeroed, and needs bk_publish_request_deinit() either way. */
bool bk_publish_request_read(const struct bk_core *core, struct json_object *args,
                             struct bk_publish_request *request, struct fault *fault);
void bk_publish_request_deinit(struct bk_publish_request *request);
void bk_publish_explain_refusal(enum reason refusal, struct fault *fault);

/* A made-up message, on which a rule is tried. Any thread. */
#pragma once

#include "common/text/jsonx.h"
#include "proto-ipc/query/message.h"

struct bk_sample {
    struct query_message message;
    struct buf payload;
    struct buf properties;
    struct buf attributes;
};

/* Fills the zeroed sample, which borrows from json and needs bk_sample_deinit() in any case. */
bool bk_sample_read(struct bk_sample *sample, struct json_object *json, struct fault *fault);
void bk_sample_deinit(struct bk_sample *sample);

/* Sends many items to an import route, as many at a time as suit one request. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Its maker sets the first five members; the rest start zeroed. */
struct ctl_batch {
    struct ctl_call *call;
    const char *path;
    const char *key;            /* of the items in the body */
    struct json_object *extra;  /* the body's other members, or NULL; borrowed */
    struct json_object *passed; /* gets the clientId of each item not copied as a key; or NULL */

    struct json_object *items;
    size_t bytes;
    size_t copied;
    size_t kept;
    size_t failed;
};

/* Takes item, whose texts have about this many bytes. These two fail only if a request does. */
bool ctl_batch_add(struct ctl_batch *batch, struct json_object *item, size_t bytes);
bool ctl_batch_flush(struct ctl_batch *batch);
/* Counts one that cannot be sent, and names the first few. */
void ctl_batch_fail(struct ctl_batch *batch, struct bytes name, const char *why);

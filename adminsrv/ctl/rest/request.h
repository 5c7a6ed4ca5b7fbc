/* HTTP to adminsrv over the ctl socket. A path is under /api/, may hold a query of its own, and has
 * "{}" where the first operand goes. On failure call->fault has the server's own words. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* Borrows body, which may be NULL. *reply is the caller's, and NULL for a reply without a body.
 * A request to the command's own path that has no body carries call->fields as its query. */
bool ctl_request(struct ctl_call *call, const char *method, const char *path,
                 struct json_object *body, struct json_object **reply);

/* POSTs an import, on the condition of the option --if-match where that is given. */
bool ctl_request_import(struct ctl_call *call, const char *path, struct json_object *body,
                        struct json_object **reply);

/* The same for a CSV file, to a route that tells its progress in events. */
bool ctl_request_csv_import(struct ctl_call *call, const char *path, struct bytes file,
                            void (*progress)(struct json_object *data), struct json_object **reply);

#define CTL_IF_MATCH_OPTION \
    "--if-match TAG", CTL_TEXT, NULL, "do what the dry run that printed TAG reported, or nothing"

struct ctl_revision {
    const char *method;
    const char *path;
    /* Returns the body to send, given what a GET answers, which it may change. NULL on failure. */
    struct json_object *(*revise)(struct ctl_call *call, struct json_object *current,
                                  const void *context);
    const void *context;
    bool once; /* revise reads input, so it cannot start over */
};

/* Reads, revises and writes, and starts over if somebody else has written meanwhile. */
bool ctl_request_revision(struct ctl_call *call, const struct ctl_revision *revision,
                          struct json_object **reply);

/* The rest are GETs, with call->fields as the query. */

/* Hands over the command's list a page at a time, until limit items have come. */
bool ctl_request_pages(struct ctl_call *call, int64_t limit,
                       void (*page)(void *context, struct json_object *items), void *context);
/* Hands over the body as it arrives. receive returns false to stop, which counts as success. */
bool ctl_request_body(struct ctl_call *call, const char *path,
                      bool (*receive)(void *context, struct bytes data), void *context);
/* Hands over server-sent events, until event returns false; name is "" for the usual kind. The
 * server's ending the stream is a failure. */
bool ctl_request_events(struct ctl_call *call, const char *path,
                        bool (*event)(struct ctl_call *call, const char *name,
                                      struct json_object *data));

void ctl_disconnect(struct ctl_call *call);

/* For routes that only ask brokerd: the query becomes the command's arguments, and its result the
 * reply. */
#pragma once

#include "adminsrv/http/route.h"

enum adm_argument_kind {
    ADM_ARGUMENT_TEXT, /* left out where absent or empty */
    ADM_ARGUMENT_FLAG,
    ADM_ARGUMENT_NUMBER,       /* not negative; left out where absent */
    ADM_ARGUMENT_ID,           /* the path's placeholder */
    ADM_ARGUMENT_PAGE,         /* limit, cursor and q; the name is not used */
    ADM_ARGUMENT_PAYLOAD_SIZE, /* how much of each payload to return */
};

/* A list of these ends with a zeroed one. */
struct adm_argument {
    const char *name;
    enum adm_argument_kind kind;
};

/* Both return what the caller owns, or NULL. The second takes args, and fails with the fault as
 * it stands if that is NULL. */
struct json_object *adm_relay_arguments(const struct adm_request *request,
                                        const struct adm_argument *arguments, struct fault *fault);
struct json_object *adm_relay_call(const struct adm_request *request, const char *command,
                                   struct json_object *args, struct fault *fault);

/* The two together, answering 200 with the result. */
bool adm_relay(const struct adm_request *request, const char *command,
               const struct adm_argument *arguments, struct adm_reply *reply, struct fault *fault);
/* Drops that result, to answer 204. Returns true. */
bool adm_reply_deleted(struct adm_reply *reply);

#include "adminsrv/api/base/relay.h"

#include "adminsrv/base/app.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/state/state.h"
#include "common/text/jsonx.h"

enum {
    TIMEOUT_MS = 25000,
    DELETE_TIMEOUT_MS = 600000,
    DEFAULT_PAYLOAD = 4096,
    MAX_PAYLOAD = 1 << 20
};

static void set_if_given(struct json_object *args, const char *name, const char *text)
{
    if (text)
        jsonx_set_text(args, name, text);
}

static bool add_argument(const struct adm_request *request, const struct adm_argument *argument,
                         struct json_object *args, struct fault *fault)
{
    const char *name = argument->name;
    bool flag;
    struct adm_page page;
    int64_t number = -1;
    int64_t size = DEFAULT_PAYLOAD;
    switch (argument->kind) {
    case ADM_ARGUMENT_TEXT:
        set_if_given(args, name, adm_query_given(request, name));
        break;
    case ADM_ARGUMENT_FLAG:
        if (!adm_query_flag(request, name, &flag, fault))
            return false;
        jsonx_set_bool(args, name, flag);
        break;
    case ADM_ARGUMENT_NUMBER:
        if (!adm_query_number(request, name, 0, INT64_MAX, &number, fault))
            return false;
        if (number >= 0)
            jsonx_set_int(args, name, number);
        break;
    case ADM_ARGUMENT_ID:
        set_if_given(args, name, request->id);
        break;
    case ADM_ARGUMENT_PAGE:
        if (!adm_page_read(request, &page, fault))
            return false;
        jsonx_set_int(args, "limit", (int64_t)page.limit);
        set_if_given(args, "cursor", page.cursor);
        set_if_given(args, "q", page.q);
        break;
    case ADM_ARGUMENT_PAYLOAD_SIZE:
        if (!adm_query_number(request, name, 0, MAX_PAYLOAD, &size, fault))
            return false;
        jsonx_set_int(args, name, size);
        break;
    }
    return true;
}

struct json_object *adm_relay_arguments(const struct adm_request *request,
                                        const struct adm_argument *arguments, struct fault *fault)
{
    struct json_object *args = json_object_new_object();
    for (; arguments->name; arguments++) {
        if (!add_argument(request, arguments, args, fault)) {
            json_object_put(args);
            return NULL;
        }
    }
    return args;
}

struct json_object *adm_relay_call(const struct adm_request *request, const char *command,
                                   struct json_object *args, struct fault *fault)
{
    /* Deleting a million stored messages goes at the pace of the disk. */
    int timeout_ms = strstr(command, ".delete") ? DELETE_TIMEOUT_MS : TIMEOUT_MS;
    return args ? adm_state_call(request->app->state, command, args, timeout_ms, fault) : NULL;
}

bool adm_relay(const struct adm_request *request, const char *command,
               const struct adm_argument *arguments, struct adm_reply *reply, struct fault *fault)
{
    reply->json =
        adm_relay_call(request, command, adm_relay_arguments(request, arguments, fault), fault);
    return reply->json != NULL;
}

bool adm_reply_deleted(struct adm_reply *reply)
{
    json_object_put(reply->json);
    return adm_reply_json(reply, 204, NULL);
}

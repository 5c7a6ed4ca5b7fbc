/* Live messages. brokerd keeps a bounded batch for each watch and counts what did not fit, so a
 * slow watcher costs the traffic nothing. */
#include <stdlib.h>

#include "adminsrv/api/base/relay.h"
#include "adminsrv/api/traffic/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/stream.h"
#include "adminsrv/state/state.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

enum { READ_TIMEOUT_MS = 5000, CLOSE_TIMEOUT_MS = 1000 };

struct watch {
    struct adm_state *state;
    struct json_object *handle; /* {id}, as watch.open returned it */
};

static enum adm_feed_state watch_poll(void *context, struct buf *out)
{
    struct watch *watch = context;
    struct fault ignored;
    struct json_object *batch = adm_state_call(
        watch->state, "watch.read", json_object_get(watch->handle), READ_TIMEOUT_MS, &ignored);
    if (!batch)
        return ADM_FEED_ENDED;
    struct json_object *items = jsonx_get(batch, "items");
    for (size_t i = 0; items && i < json_object_array_length(items); i++)
        adm_stream_put(out, NULL, 0, json_object_array_get_idx(items, i));
    int64_t skipped = json_object_get_int64(jsonx_get(batch, "skipped"));
    if (skipped) {
        struct json_object *notice = json_object_new_object();
        jsonx_set_int(notice, "count", skipped);
        adm_stream_put(out, "skipped", 0, notice);
        json_object_put(notice);
    }
    json_object_put(batch);
    return ADM_FEED_IDLE;
}

static void watch_close(void *context)
{
    struct watch *watch = context;
    struct fault ignored; /* brokerd drops a watch that nobody reads */
    json_object_put(
        adm_state_call(watch->state, "watch.close", watch->handle, CLOSE_TIMEOUT_MS, &ignored));
    free(watch);
}

static bool watch_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    static const struct adm_argument arguments[] = {
        { "filter", ADM_ARGUMENT_TEXT },
        { "maxPayload", ADM_ARGUMENT_PAYLOAD_SIZE },
        { 0 },
    };
    struct json_object *args = adm_relay_arguments(request, arguments, fault);
    if (args && !jsonx_get(args, "filter"))
        jsonx_set_text(args, "filter", "#");
    struct json_object *handle = adm_relay_call(request, "watch.open", args, fault);
    if (!handle)
        return false;
    struct watch *watch = mem_alloc(sizeof *watch);
    *watch = (struct watch){ request->app->state, handle };
    return adm_stream_open(request, (struct adm_feed){ watch, watch_poll, watch_close }, reply,
                           fault);
}

const struct adm_route adm_watch_routes[] = {
    { "GET", "/api/watch", ADM_ROLE_VIEWER, ADM_BODY_NONE, watch_get },
    { 0 },
};

#include "adminsrv/http/reply.h"

#include <stdio.h>
#include <stdlib.h>

#include "adminsrv/http/error.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "proto-ipc/websocket/upgrade.h"
#include "webui/assets.h"

enum { SOURCE_BLOCK = 64 << 10 };

bool adm_reply_json(struct adm_reply *reply, unsigned status, struct json_object *json)
{
    reply->status = status;
    reply->json = json;
    return true;
}

bool adm_reply_page(struct adm_reply *reply, struct json_object *items, size_t total,
                    const char *next)
{
    struct json_object *page = json_object_new_object();
    jsonx_set(page, "items", items);
    jsonx_set_int(page, "total", (int64_t)total);
    jsonx_set_text(page, "next", next);
    return adm_reply_json(reply, MHD_HTTP_OK, page);
}

static void reply_deinit(struct adm_reply *reply)
{
    json_object_put(reply->json);
    free(reply->text);
    if (reply->source.close)
        reply->source.close(reply->source.context);
    free(reply->file_name);
    free(reply->cookie);
}

void adm_reply_fault(struct adm_reply *reply, const struct fault *fault)
{
    reply_deinit(reply);
    *reply = (struct adm_reply){ .retry_after_s = reply->retry_after_s };
    adm_reply_json(reply, fault_http_status(fault->code), json_object_new_object());
    jsonx_set(reply->json, "error", adm_error_to_json(fault));
}

static ssize_t read_source(void *context, uint64_t position, char *out, size_t size)
{
    (void)position;
    const struct adm_source *source = context;
    ssize_t count = source->read(source->context, out, size);
    if (count > 0)
        return count;
    return count == 0 ? MHD_CONTENT_READER_END_OF_STREAM : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void close_source(void *context)
{
    struct adm_source *source = context;
    source->close(source->context);
    free(source);
}

/* Moves the body out of reply. */
static struct MHD_Response *response_of(struct adm_reply *reply)
{
    if (reply->source.read) {
        struct adm_source *source = mem_alloc(sizeof *source);
        *source = reply->source;
        reply->source = (struct adm_source){ 0 };
        return MHD_create_response_from_callback(source->size ? source->size : MHD_SIZE_UNKNOWN,
                                                 SOURCE_BLOCK, read_source, source, close_source);
    }
    char *text =
        reply->json ? mem_printf("%.*s\n", BYTES_ARG(jsonx_print(reply->json))) : reply->text;
    if (!reply->json)
        reply->text = NULL;
    return MHD_create_response_from_buffer_with_free_callback(bytes_str(text).len, text, free);
}

static void add_header(struct MHD_Response *response, const char *name, const char *value)
{
    if (value && *value)
        MHD_add_response_header(response, name, value);
}

static void describe(struct MHD_Response *response, const struct adm_reply *reply)
{
    char text[320];
    add_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    add_header(response, MHD_HTTP_HEADER_SET_COOKIE, reply->cookie);
    if (reply->status == MHD_HTTP_UNAUTHORIZED)
        add_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (reply->refuses_upgrade)
        add_header(response, "Sec-WebSocket-Version", UPGRADE_VERSION);
    add_header(response, MHD_HTTP_HEADER_ETAG, reply->etag);
    if (reply->retry_after_s) {
        (void)snprintf(text, sizeof text, "%u", reply->retry_after_s);
        add_header(response, MHD_HTTP_HEADER_RETRY_AFTER, text);
    }
    if (reply->file_name) {
        (void)snprintf(text, sizeof text, "attachment; filename=\"%s\"", reply->file_name);
        add_header(response, "Content-Disposition", text);
    }
}

enum MHD_Result adm_reply_send(struct MHD_Connection *connection, struct adm_reply *reply,
                               const char *allow)
{
    bool streamed = reply->source.read != NULL;
    bool has_body = reply->json || reply->text || streamed;
    if (!reply->status)
        reply->status = has_body ? MHD_HTTP_OK : MHD_HTTP_NO_CONTENT;
    struct MHD_Response *response = response_of(reply);
    if (response) {
        describe(response, reply);
        add_header(response, MHD_HTTP_HEADER_ALLOW, allow);
        if (has_body)
            add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                       reply->content_type ? reply->content_type : "application/json");
        if (streamed) /* or nginx would hold events back */
            add_header(response, "X-Accel-Buffering", "no");
    }
    reply_deinit(reply);
    return response ? adm_response_queue(connection, reply->status, response) : MHD_NO;
}

enum MHD_Result adm_response_queue(struct MHD_Connection *connection, unsigned status,
                                   struct MHD_Response *response)
{
    add_header(response, "Content-Security-Policy", WEBUI_CONTENT_SECURITY_POLICY);
    add_header(response, "X-Content-Type-Options", "nosniff");
    add_header(response, "X-Frame-Options", "DENY");
    add_header(response, "Referrer-Policy", "same-origin");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

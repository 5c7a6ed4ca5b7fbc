/* Everything that can be refused from the headers alone is, so no memory is spent on the body of
 * a caller who has no right to send it. */
#include "adminsrv/http/exchange.h"

#include <stdlib.h>

#include "adminsrv/base/app.h"
#include "adminsrv/front/upgrade.h"
#include "adminsrv/http/assets.h"
#include "adminsrv/http/deadline.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/reply.h"
#include "adminsrv/http/router.h"
#include "adminsrv/http/socket.h"
#include "adminsrv/state/state.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/platform/os.h"
#include "common/text/jsonx.h"
#include "common/text/log.h"

/* How much past its limit a body of unstated length is read, for the sake of answering 413. */
enum { MAX_SURPLUS = 64 << 20 };

struct exchange {
    struct adm_request request;
    struct adm_match match;
    const struct webui_asset *asset;
    bool upgrade;
    bool handed_over; /* the socket is brokerd's now */
    struct adm_upgrade handover;
    bool refused; /* fault says why */
    struct fault fault;
    struct buf body;
    uint64_t received;
    bool answered_early; /* while the client may still be sending */
};

static size_t body_limit(const struct exchange *exchange)
{
    const struct adm_route *route = exchange->match.route;
    return route && route->max_body ? route->max_body : ADM_BODY_SMALL;
}

static bool body_fits(struct exchange *exchange, uint64_t size)
{
    return size <= body_limit(exchange) ||
           fault_set(&exchange->fault, FAULT_TOO_LARGE, "body: larger than the limit of %zu bytes",
                     body_limit(exchange));
}

static uint64_t stated_length(const struct exchange *exchange)
{
    const char *length = adm_header(&exchange->request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoull(length, NULL, 10) : 0;
}

/* A proxy in front might see the request end elsewhere than we do (RFC 9112, section 6). */
static bool check_framing(struct exchange *exchange)
{
    const struct adm_request *request = &exchange->request;
    const char *coding = adm_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    return !coding ||
           (strcasecmp(coding, "chunked") == 0 &&
            !adm_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH)) ||
           fault_set(&exchange->fault, FAULT_INVALID_INPUT,
                     "Transfer-Encoding: must be chunked, and without Content-Length");
}

/* A change that passed over a mistyped dryRun or filter would do more than was meant. */
static bool check_parameters(struct exchange *exchange)
{
    const struct adm_route *route = exchange->match.route;
    const char *const *known = exchange->request.app->route_parameters(route);
    return strcmp(route->method, "GET") == 0 ||
           jsonx_check_keys(exchange->request.query, known, &exchange->fault);
}

/* A node that does not serve, or lags, cannot know who has been revoked. So on the web it only
 * tells how it is. */
static bool needs_serving_node(const struct exchange *exchange)
{
    static const char *const telling[] = { "/api/cluster", "/api/stats", "/api/stats/history" };
    const struct adm_request *request = &exchange->request;
    const struct adm_route *route = exchange->match.route;
    bool exempt = !config_in_cluster(request->app->config) || request->caller.way == ADM_WAY_CTL ||
                  route->role == ADM_ROLE_ANYONE ||
                  (route->role == ADM_ROLE_NEWCOMER && route->max_body == ADM_BODY_NONE) ||
                  route->role == ADM_ROLE_METRICS;
    for (size_t i = 0; !exempt && i < ARRAY_LEN(telling); i++)
        exempt = strcmp(route->path, telling[i]) == 0;
    return !exempt;
}

/* Checks the caller's rights against the latest state. */
static bool confirm_caller(struct exchange *exchange)
{
    struct adm_request *request = &exchange->request;
    if (needs_serving_node(exchange)) {
        if (!adm_state_check_serves(request->app->state, &exchange->fault))
            return false;
        adm_state_refresh(request->app->state); /* it may only just have caught up */
    }
    return adm_caller_confirm(request->app, &request->caller, &exchange->fault);
}

static bool admit_to_api(struct exchange *exchange, const char *url, const char *method)
{
    struct adm_request *request = &exchange->request;
    struct fault *fault = &exchange->fault;
    const struct adm_match *match = &exchange->match;
    adm_router_match(request->app->routes, method, url, &exchange->match);
    bool known = match->allow[0] != 0;
    if (!known && !bytes_starts_with(bytes_str(url), BYTES("/api/")))
        return fault_set(fault, FAULT_NOT_FOUND, "there is no such page");

    enum adm_role role = match->route ? match->route->role : ADM_ROLE_VIEWER;
    if (!adm_caller_admit(request, role, method, fault))
        return false;
    if (!known)
        return fault_set(fault, FAULT_NOT_FOUND, "there is no such route; see /api/openapi.json");
    if (!match->route)
        return strcmp(method, "OPTIONS") == 0 ||
               fault_set(fault, FAULT_METHOD_NOT_ALLOWED, "this route takes %s", match->allow);

    if (needs_serving_node(exchange) && !confirm_caller(exchange))
        return false;
    if (match->id.len && !(request->id = adm_percent_decode(match->id)))
        return fault_set(fault, FAULT_INVALID_INPUT, "path: must be UTF-8 text without NUL");
    request->query = adm_query_parse(request->connection, fault);
    return request->query && check_parameters(exchange) &&
           body_fits(exchange, stated_length(exchange));
}

static struct exchange *begin(const struct adm_endpoint *endpoint,
                              struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version)
{
    struct exchange *exchange = mem_zalloc(sizeof *exchange);
    exchange->request = (struct adm_request){ .app = endpoint->app, .connection = connection };
    /* A token may have been made, or revoked, on another node a moment ago. */
    adm_state_refresh(endpoint->app->state);
    adm_caller_identify(&exchange->request, endpoint->kind, version);
    exchange->handover =
        (struct adm_upgrade){ endpoint->app->config, exchange->request.caller.address,
                              endpoint->kind == ADM_ENDPOINT_TLS };

    bool get = strcmp(method, "GET") == 0;
    exchange->upgrade = get && endpoint->kind != ADM_ENDPOINT_CTL && strcmp(url, "/mqtt") == 0;
    if (get || strcmp(method, "HEAD") == 0)
        exchange->asset = adm_asset_find(url);
    if (!exchange->upgrade && !exchange->asset)
        exchange->refused = !admit_to_api(exchange, url, method);
    /* Only an authenticated caller may take long to send a body. */
    if (!exchange->refused && exchange->request.caller.way != ADM_WAY_NONE)
        adm_deadline_lift(connection, true);
    return exchange;
}

static bool receive(struct exchange *exchange, struct bytes data)
{
    exchange->received += data.len;
    exchange->refused = exchange->refused || !body_fits(exchange, exchange->received);
    if (exchange->refused)
        buf_deinit(&exchange->body);
    else
        buf_append(&exchange->body, data);
    return exchange->received <= body_limit(exchange) + MAX_SURPLUS;
}

static bool parse_body(struct exchange *exchange)
{
    if (exchange->match.route->max_body == ADM_BODY_NONE)
        return true;
    if (exchange->match.route->max_body == ADM_BODY_FILE) {
        exchange->request.file = buf_bytes(&exchange->body);
        return true;
    }
    struct fault *fault = &exchange->fault;
    struct json_object *body = exchange->body.len ? jsonx_parse(buf_bytes(&exchange->body), fault)
                                                  : json_object_new_object();
    buf_deinit(&exchange->body);
    exchange->request.body = body;
    if (!body)
        return fault_within(fault, "body: ");
    return json_object_is_type(body, json_type_array) ||
           jsonx_expect(body, json_type_object, "body", fault);
}

static enum MHD_Result answer(struct exchange *exchange, const char *method)
{
    struct adm_request *request = &exchange->request;
    struct fault *fault = &exchange->fault;
    const struct adm_route *route = exchange->match.route;
    struct adm_reply reply = { 0 };
    bool ok = !exchange->refused;
    /* An upgraded socket must not be cut here once it is brokerd's. */
    adm_deadline_lift(request->connection, exchange->upgrade);
    if (ok && exchange->asset)
        return adm_asset_send(request, exchange->asset);
    if (ok && exchange->upgrade) {
        exchange->handed_over = adm_front_upgrade(&exchange->handover, request->connection, fault);
        if (exchange->handed_over)
            return MHD_YES;
        ok = false;
    }
    /* A body can take long to arrive, and the caller's rights may have ended meanwhile. */
    if (ok && route && exchange->received && route->role != ADM_ROLE_ANYONE)
        ok = confirm_caller(exchange);
    if (ok && route)
        ok = parse_body(exchange) && route->handle(request, &reply, fault);
    if (!ok)
        adm_reply_fault(&reply, fault);
    reply.refuses_upgrade = exchange->upgrade;
    if (route)
        log_debug("%s %s: %s", method, route->path, ok ? "ok" : fault_code_name(fault->code));
    return adm_reply_send(request->connection, &reply, route ? NULL : exchange->match.allow);
}

enum MHD_Result adm_exchange_advance(void *endpoint, struct MHD_Connection *connection,
                                     const char *url, const char *method, const char *version,
                                     const char *data, size_t *data_size, void **state)
{
    struct exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = begin(endpoint, connection, url, method, version);
        bool ambiguous = !check_framing(exchange);
        exchange->refused |= ambiguous;
        /* Answering before the body has been read closes the connection, so that is done only if
         * the body is large or its length unclear. */
        exchange->answered_early =
            ambiguous || (exchange->refused && stated_length(exchange) > ADM_BODY_SMALL);
        return exchange->answered_early ? answer(exchange, method) : MHD_YES;
    }
    if (*data_size == 0)
        return answer(exchange, method);
    bool go_on = receive(exchange, bytes_of(data, *data_size));
    *data_size = 0;
    return go_on ? MHD_YES : MHD_NO;
}

void adm_exchange_end(void *unused, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode why)
{
    (void)unused;
    struct exchange *exchange = *state;
    if (!exchange)
        return;
    if (exchange->answered_early && why == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        adm_socket_linger(connection);
    if (!exchange->handed_over)
        adm_deadline_renew(connection);
    free((char *)exchange->request.id);
    json_object_put(exchange->request.body);
    json_object_put(exchange->request.query);
    buf_deinit(&exchange->body);
    /* The tree of a large body is millions of small blocks, which the allocator would keep. */
    if (exchange->received > ADM_BODY_MEDIUM)
        os_release_memory();
    free(exchange);
    *state = NULL;
}

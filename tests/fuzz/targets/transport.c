/* What can be sent below MQTT, and around the body of a REST request. Streams must come to the same
 * however they are cut into reads. */
#include <stdio.h>

#include "adminsrv/api/base/white_space.h"
#include "adminsrv/api/routes.h"
#include "adminsrv/api/traffic/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/db/db.h"
#include "adminsrv/http/caller.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/router.h"
#include "adminsrv/monitor/monitor.h"
#include "adminsrv/state/state.h"
#include "brokerd/net/wire/proxy.h"
#include "brokerd/net/wire/upgrade.h"
#include "brokerd/net/wire/websocket.h"
#include "common/config/config.h"
#include "common/platform/file.h"
#include "proto-ipc/model/section.h"
#include "proto-ipc/websocket/handover.h"
#include "tests/fuzz/fuzz.h"

/* Appends all that can be seen of decoding input, so many bytes at a time. */
static void decode_frames(struct bytes input, size_t piece, struct buf *out)
{
    struct bk_ws ws = { 0 };
    struct bk_ending ending = { 0 };
    struct buf replies = { 0 };
    while (input.len && !ending.why) {
        struct bytes read = fuzz_take(&input, piece);
        uint8_t *data = fuzz_copy(read);
        size_t len = bk_ws_decode(&ws, data, read.len, &replies, &ending);
        REQUIRE(len <= read.len);
        buf_append(out, bytes_of(data, len));
        free(data);
    }
    buf_printf(out, "|%d %s|", ending.why, ending.detail ? ending.detail : "");
    buf_append(out, buf_bytes(&replies));
    bk_ws_close_notice(&ws, out);
    buf_deinit(&replies);
    bk_ws_deinit(&ws);
}

static void frames(struct bytes input)
{
    static const size_t pieces[] = { 1, 3, 17, 130 };
    struct buf whole = { 0 };
    decode_frames(input, SIZE_MAX, &whole);
    for (size_t i = 0; i < ARRAY_LEN(pieces); i++) {
        struct buf cut = { 0 };
        decode_frames(input, pieces[i], &cut);
        REQUIRE(bytes_equal(buf_bytes(&cut), buf_bytes(&whole)));
        buf_deinit(&cut);
    }
    buf_deinit(&whole);
}

/* Parses the header that in starts with; unless more is needed, appends what came of it. */
typedef enum bk_parse header_fn(struct bytes in, size_t *size, struct buf *out);

static enum bk_parse parse_prefix(header_fn *parse, struct bytes input, size_t len, size_t *size,
                                  struct buf *out)
{
    uint8_t *copy = fuzz_copy(fuzz_take(&input, len));
    out->len = 0;
    enum bk_parse result = parse(bytes_of(copy, len), size, out);
    free(copy);
    return result;
}

/* A header is done with its last byte and no sooner, whatever follows. */
static void check_header(header_fn *parse, struct bytes input)
{
    struct buf whole = { 0 };
    struct buf part = { 0 };
    size_t size = 0;
    size_t part_size = 0;
    enum bk_parse result = parse_prefix(parse, input, input.len, &size, &whole);
    if (result == BK_PARSE_DONE) {
        REQUIRE(size && size <= input.len);
        REQUIRE(parse_prefix(parse, input, size, &part_size, &part) == result && part_size == size);
        REQUIRE(bytes_equal(buf_bytes(&part), buf_bytes(&whole)));
    }
    size_t end = result == BK_PARSE_DONE ? size : input.len;
    for (size_t back = 1; back < end; back += 1 + back / 4) {
        enum bk_parse early = parse_prefix(parse, input, end - back, &part_size, &part);
        REQUIRE(early == BK_PARSE_MORE || (early == BK_PARSE_BAD && result == BK_PARSE_BAD));
    }
    buf_deinit(&whole);
    buf_deinit(&part);
}

static enum bk_parse parse_upgrade(struct bytes in, size_t *size, struct buf *out)
{
    struct fault fault;
    enum bk_parse result = bk_upgrade_parse(in, size, out, &fault);
    REQUIRE(bytes_starts_with(buf_bytes(out), BYTES("HTTP/1.1 101")) == (result == BK_PARSE_DONE));
    REQUIRE(!out->len == (result == BK_PARSE_MORE));
    if (result == BK_PARSE_BAD)
        fuzz_check_fault(&fault);
    return result;
}

static enum bk_parse parse_proxy(struct bytes in, size_t *size, struct buf *out)
{
    char text[ADDRESS_TEXT_MAX];
    struct address client = { 0 };
    enum bk_parse result = bk_proxy_parse(in, &client, size);
    REQUIRE(result != BK_PARSE_DONE || bk_proxy_announced(in));
    buf_printf(out, "%s", address_format(&client, text));
    return result;
}

static void upgrade(struct bytes input)
{
    check_header(parse_upgrade, input);
}

static void proxy(struct bytes input)
{
    check_header(parse_proxy, input);
}

static void handover(struct bytes input)
{
    struct handover decoded;
    uint8_t header[HANDOVER_HEADER_SIZE];
    if (!handover_decode(input, &decoded))
        return;
    handover_encode(&decoded, header);
    REQUIRE(memcmp(header + 2, input.ptr + 2, sizeof header - 2) == 0); /* after the flags */
    REQUIRE(decoded.early.len == input.len - sizeof header);
}

/* X-Forwarded-For counts only from a trusted proxy. */
static void forwarded(struct bytes input)
{
    struct cidr range;
    struct address proxy_address;
    struct address stranger;
    REQUIRE(cidr_parse(&range, "10.0.0.0/8") && address_parse_ip(&proxy_address, "10.0.0.1") &&
            address_parse_ip(&stranger, "192.0.2.1"));
    struct cidr_list trusted = { &range, 1 };
    struct address found = stranger;
    adm_follow_proxies(&trusted, input, &proxy_address);
    REQUIRE(adm_follow_proxies(&trusted, input, &found) == !input.len);
    REQUIRE(memcmp(found.ip, stranger.ip, sizeof found.ip) == 0);
}

/* A method, a blank and a path. The route's handler is not run. */
static void route(struct bytes input)
{
    char *method = bytes_dup(fuzz_until(&input, ' '));
    char *path = bytes_dup(input);
    struct adm_match match;
    adm_router_match(adm_routes, method, path, &match);
    if (match.route) {
        const char *pattern = match.route->path;
        REQUIRE(strncmp(path, pattern, strcspn(pattern, "{")) == 0);
        char *id = adm_percent_decode(match.id);
        REQUIRE(!id || (bytes_is_text(bytes_str(id)) && strlen(id) <= match.id.len));
        free(id);
    }
    free(method);
    free(path);
}

STAND_IN(adm_state_section);
const void *__wrap_adm_state_section(struct adm_state *state, enum section section)
{
    (void)state;
    struct fault fault;
    return section_read(section, NULL, "", &fault);
}

STAND_IN(adm_monitor_collect);
void __wrap_adm_monitor_collect(struct adm_monitor *monitor)
{
    (void)monitor;
}

static struct adm_app app;

static void remove_database(void)
{
    char *path = file_path_join(fuzz_scratch(), ADM_DB_FILE);
    adm_db_close(app.db);
    (void)remove(path);
    free(path);
}

/* A digit for one of the lists that adminsrv itself keeps, and its parameters, already decoded. */
static void parameters(struct bytes input)
{
    const struct adm_route *const lists[] = { &adm_history_routes[0], &adm_history_routes[1],
                                              &adm_history_routes[2], &adm_presence_routes[0] };
    static struct config config;
    struct fault fault;
    if (!bytes_is_text(input))
        return;
    if (!app.db) {
        config.data_dir = (char *)fuzz_scratch();
        app.config = &config;
        app.db = adm_db_open(config.data_dir, &fault);
        REQUIRE(app.db && atexit(remove_database) == 0);
    }
    const struct adm_route *list = FUZZ_ANY(&input, lists);
    struct adm_request request = { .app = &app, .query = json_object_new_object() };
    while (input.len) {
        struct bytes value = fuzz_until(&input, '&');
        char *name = bytes_dup(fuzz_until(&value, '='));
        jsonx_set_bytes(request.query, name, value);
        free(name);
    }
    struct adm_reply reply = { 0 };
    if (list->handle(&request, &reply, &fault))
        fuzz_check_json(reply.json);
    else
        fuzz_check_fault(&fault);
    json_object_put(reply.json);
    json_object_put(request.query);
}

/* Names with white space around them are refused, unless they are stored already. */
static void names(struct bytes input)
{
    struct fault fault;
    struct json_object *body = jsonx_parse(input, &fault);
    if (!adm_check_new_names(body, NULL, &fault))
        fuzz_check_fault(&fault);
    REQUIRE(adm_check_new_names(body, body, &fault));
    json_object_put(body);
}

void fuzz_one(struct bytes input)
{
    static const struct fuzz_parser parsers[] = {
        { "frames", frames },         { "upgrade", upgrade },     { "proxy", proxy },
        { "handover", handover },     { "forwarded", forwarded }, { "route", route },
        { "parameters", parameters }, { "names", names },
    };
    fuzz_dispatch(input, parsers, ARRAY_LEN(parsers));
}

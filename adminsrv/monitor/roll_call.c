#include "adminsrv/monitor/roll_call.h"

#include <stdlib.h>

#include "adminsrv/base/app.h"
#include "adminsrv/db/db.h"
#include "adminsrv/db/presence.h"
#include "adminsrv/state/state.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

enum {
    PAGE = 100, /* a client takes some 4 kB as JSON, in both daemons */
    TIMEOUT_MS = 2000,
    STORE_EVERY_MS = 10000,
    DOWN_AFTER_MS = 2000, /* longer than the two take to find each other at a start */
};

void adm_roll_call_deinit(struct adm_roll_call *call)
{
    free(call->cursor);
}

/* As an event would have it. */
static const char *shortened(struct json_object *client, const char *key)
{
    char text[EVENT_MAX_NAME_SIZE];
    bytes_copy_text(text, sizeof text, jsonx_bytes(jsonx_get(client, key)));
    return json_object_get_string(jsonx_set(client, key, json_object_new_string(text)));
}

static struct adm_sighting sighting_of(struct json_object *client)
{
    struct fault ignored;
    bool online = json_object_get_boolean(jsonx_get(client, "connected"));
    struct adm_sighting sighting = {
        .client_id = shortened(client, "clientId"),
        .username = shortened(client, "username"),
        .address = json_object_get_string(jsonx_get(client, "address")),
        .online = online,
    };
    jsonx_read_time(client, online ? "connectedAt" : "disconnectedAt", &sighting.since_ms,
                    &ignored);
    return sighting;
}

static bool store_page(struct adm_roll_call *call, struct json_object *items, const char *next)
{
    struct adm_db *db = call->app->db;
    size_t count = json_object_array_length(items);
    struct adm_sighting *sightings = mem_alloc((count + 1) * sizeof *sightings);
    for (size_t i = 0; i < count; i++)
        sightings[i] = sighting_of(json_object_array_get_idx(items, i));
    adm_db_begin(db);
    adm_presence_confirm(db, sightings, count);
    if (!next) {
        adm_presence_close_gap(db, call->gap);
        adm_presence_prune(db, ADM_PRESENCE_MAX_OFFLINE);
    }
    bool stored = adm_db_end(db, NULL);
    if (stored) {
        free(call->cursor);
        call->cursor = next ? mem_strdup(next) : NULL;
    }
    free(sightings);
    return stored && next;
}

static bool read_page(struct adm_roll_call *call)
{
    struct fault ignored; /* the page is asked for again */
    struct json_object *args = json_object_new_object();
    jsonx_set_int(args, "limit", PAGE);
    jsonx_set_text(args, "cursor", call->cursor);
    struct json_object *page =
        adm_state_call(call->app->state, "clients.list", args, TIMEOUT_MS, &ignored);
    struct json_object *items = jsonx_get(page, "items");
    bool more = json_object_is_type(items, json_type_array) &&
                store_page(call, items, json_object_get_string(jsonx_get(page, "next")));
    json_object_put(page);
    return more;
}

bool adm_roll_call_caught_up(struct adm_roll_call *call, int64_t utc_ms)
{
    struct adm_db *db = call->app->db;
    int64_t now_ms = clock_monotonic_ms();
    call->heard_utc_ms = utc_ms;
    call->down_since_ms = 0;
    call->ended_all = false;
    adm_db_begin(db);
    if (!call->stored_ms || now_ms - call->stored_ms >= STORE_EVERY_MS) {
        call->stored_ms = now_ms;
        adm_presence_heard(db, utc_ms);
    }
    int64_t gap = adm_presence_open_gap(db);
    if (!adm_db_end(db, NULL) || !gap)
        return false;
    if (gap != call->gap) {
        call->gap = gap;
        free(call->cursor);
        call->cursor = NULL;
    }
    return read_page(call);
}

void adm_roll_call_broker_down(struct adm_roll_call *call)
{
    struct adm_db *db = call->app->db;
    int64_t now_ms = clock_monotonic_ms();
    if (!call->down_since_ms)
        call->down_since_ms = now_ms;
    if (call->heard_utc_ms) {
        adm_db_begin(db);
        adm_presence_heard(db, call->heard_utc_ms);
        adm_db_end(db, NULL);
        call->heard_utc_ms = 0;
    }
    if (call->ended_all || now_ms - call->down_since_ms < DOWN_AFTER_MS)
        return;
    adm_db_begin(db);
    adm_presence_end_all(db, REASON_BROKER_DOWN);
    call->ended_all = adm_db_end(db, NULL);
}

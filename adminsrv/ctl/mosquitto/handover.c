#include "adminsrv/ctl/mosquitto/handover.h"

#include <stdlib.h>

#include "adminsrv/ctl/rest/request.h"
#include "common/base/mem.h"

#define LOCAL "local."
#define STATE_TOPIC "$SYS/broker/connection/%s/state"

/* Whether id is "local.HOST.NAME". */
static bool is_default_id(struct bytes id, const char *name)
{
    struct bytes ending = bytes_str(name);
    return id.len > strlen(LOCAL) + ending.len && bytes_starts_with(id, BYTES(LOCAL)) &&
           id.ptr[id.len - ending.len - 1] == '.' &&
           bytes_equal(bytes_skip(id, id.len - ending.len), ending);
}

/* A container gets a new host name each time that it is made. The newest session is the last. */
static void correct_guess(struct json_object *bridge, const struct ctl_database *database,
                          struct json_object *sessions)
{
    const char *name = ctl_text(bridge, "name");
    if (!is_default_id(bytes_str(ctl_text(bridge, "localClientId")), name))
        return;
    for (size_t i = 0; i < BUF_COUNT(&database->clients, struct ctl_saved_client); i++) {
        struct bytes id = BUF_ITEMS(&database->clients, struct ctl_saved_client)[i].id;
        if (!is_default_id(id, name))
            continue;
        jsonx_set_bytes(bridge, "localClientId", id);
        jsonx_set_bytes(bridge, "clientId", bytes_skip(id, strlen(LOCAL)));
        jsonx_set(sessions, ctl_text(bridge, "localClientId"), json_object_new_object());
    }
}

struct json_object *ctl_handover_find_sessions(struct json_object *bridges,
                                               const struct ctl_database *database)
{
    struct json_object *sessions = json_object_new_object();
    for (size_t i = 0; i < ctl_length(bridges); i++) {
        struct json_object *bridge = json_object_array_get_idx(bridges, i);
        if (jsonx_get(bridge, "guessedClientId"))
            correct_guess(bridge, database, sessions);
    }
    for (size_t i = 0; i < ctl_length(bridges); i++) {
        struct json_object *bridge = json_object_array_get_idx(bridges, i);
        jsonx_set(sessions, ctl_text(bridge, "localClientId"), json_object_get(bridge));
    }
    return sessions;
}

static bool request(struct ctl_call *call, const char *method, const char *name,
                    struct json_object *body, struct json_object **reply)
{
    char **operands = call->operands;
    call->operands = (char *[]){ (char *)name };
    bool served = ctl_request(call, method, "bridges/{}", body, reply);
    call->operands = operands;
    return served;
}

/* An id or a topic that somebody has chosen since the import stays. */
static struct json_object *change_of(struct json_object *bridge, struct json_object *present)
{
    const char *guess = ctl_text(bridge, "guessedClientId");
    const char *id = ctl_text(bridge, "clientId");
    struct json_object *change = json_object_new_object();
    jsonx_set_bool(change, "enabled", true);
    if (!*id || strcmp(ctl_text(present, "clientId"), guess) != 0)
        return change;
    jsonx_set_text(change, "clientId", id);
    char *guessed_topic = mem_printf(STATE_TOPIC, guess);
    char *topic = mem_printf(STATE_TOPIC, id);
    if (strcmp(ctl_text(present, "stateTopic"), guessed_topic) == 0)
        jsonx_set_text(change, "stateTopic", topic);
    free(guessed_topic);
    free(topic);
    return change;
}

static bool enable(struct ctl_call *call, struct json_object *bridge)
{
    const char *name = ctl_text(bridge, "name");
    struct json_object *present = NULL;
    struct json_object *changed = NULL;
    bool served = request(call, "GET", name, NULL, &present);
    if (served && !ctl_true(present, "enabled")) {
        struct json_object *change = change_of(bridge, present);
        served = request(call, "PATCH", name, change, &changed);
        jsonx_set_bool(bridge, "started", served);
        json_object_put(change);
    }
    json_object_put(present);
    json_object_put(changed);
    return served;
}

bool ctl_handover_enable(struct ctl_call *call, struct json_object *bridges)
{
    for (size_t i = 0; i < ctl_length(bridges); i++) {
        struct json_object *bridge = json_object_array_get_idx(bridges, i);
        if (!ctl_true(bridge, "manual") && !enable(call, bridge))
            return false;
    }
    return true;
}

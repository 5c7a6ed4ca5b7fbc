/* Mosquitto's bridges, as users.json would have them. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

struct mosq_bridge {
    struct mosq_line line;     /* its "connection" */
    struct json_object *json;  /* NULL outside a bridge */
    struct json_object *aside; /* its options that become no field of ours by themselves */
    bool broken;
};

/* False if key is not an option of bridges. */
bool adm_mosq_bridge_option(struct mosq_import *import, struct mosq_bridge *bridge,
                            struct bytes key, const struct mosq_line *line);
void adm_mosq_bridge_end(struct mosq_import *import, struct mosq_bridge *bridge);

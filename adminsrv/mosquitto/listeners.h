/* Mosquitto's listeners, as config.json would have them. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

struct mosq_listener {
    struct mosq_line line; /* that began it */
    bool defined;
    int64_t port;
    struct bytes host;
    struct bytes device; /* the interface that it is bound to */
    bool websockets;
    bool not_mqtt;
    bool pre_shared_keys;
    bool says_anonymous; /* whether it decides that for itself */
    bool anonymous;
    bool has_rights; /* an ACL file or a plugin is named for this one alone */
    bool require_certificate;
    bool name_from_certificate;
    struct bytes cert, key, ca, crl;
};

/* False if key is not an option of listeners. */
bool adm_mosq_listener_option(struct mosq_import *import, struct mosq_listener *listener,
                              struct bytes key, const struct mosq_line *line);
void adm_mosq_place_listeners(struct mosq_import *import, const struct mosq_listener *listeners,
                              size_t count);

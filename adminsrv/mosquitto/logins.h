/* The lines of the configuration that say where users and rights come from: files and plugins. */
#pragma once

#include "adminsrv/mosquitto/listeners.h"

enum mosq_plugin {
    MOSQ_PLUGIN_HARMLESS, /* or none */
    MOSQ_PLUGIN_PASSWORDS,
    MOSQ_PLUGIN_ACL,
    MOSQ_PLUGIN_DYNAMIC_SECURITY,
    MOSQ_PLUGIN_UNKNOWN, /* taken for one that checks logins and rights */
};

/* Starts zeroed. A line whose number is 0 was not met. */
struct mosq_logins {
    bool per_listener;
    struct mosq_line password_file;
    struct mosq_line acl_file;
    struct mosq_line dynamic_security_file;
    struct mosq_line dynamic_security; /* that loads it */
    struct mosq_line unknown_plugin;
    enum mosq_plugin latest_plugin;
    struct json_object *rights_plugins; /* its keys are the names that plugin_load gave them */
    bool rights_for_all;                /* an ACL file or a plugin holds on every listener */
};

/* False if key is none of these options. listener is the one that the line belongs to. */
bool adm_mosq_login_option(struct mosq_import *import, struct mosq_logins *logins,
                           struct mosq_listener *listener, struct bytes key,
                           const struct mosq_line *line);
/* The line of a plugin that had a say in who gets in, and whose word is not known; or NULL. */
const struct mosq_line *adm_mosq_unread_plugin(const struct mosq_import *import,
                                               const struct mosq_logins *logins);
/* Compares what was named with what came, once import->anonymous is decided. Releases logins. */
void adm_mosq_logins_end(struct mosq_import *import, struct mosq_logins *logins,
                         const struct mosq_listener *listeners, size_t count);

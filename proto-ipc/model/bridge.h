/* Bridges to other brokers. The list is a model (model.h); names are unique in it. */
#pragma once

#include "common/schema/schema.h"

enum bridge_direction { BRIDGE_IN, BRIDGE_OUT, BRIDGE_BOTH };

/* Here the topics are local_prefix + filter, and at the peer remote_prefix + filter. Both of
 * those are valid filters, and the prefixes hold no wildcard. */
struct bridge_rule {
    char *filter;
    enum bridge_direction direction;
    uint64_t qos;
    char *local_prefix;
    char *remote_prefix;
};

struct bridge_rules {
    struct bridge_rule *items;
    size_t count;
};

struct bridge_config {
    char *name;
    bool enabled;
    char *address; /* as typed; host and port follow from it */
    char *host;    /* a name, or an IP without brackets */
    uint16_t port;
    bool tls;
    char *ca; /* PEM text, like cert and key; "" trusts the system's authorities */
    char *cert;
    char *key;
    bool insecure;
    char *alpn; /* the protocol name to ask for in TLS, or "" */
    char *username;
    char *password;
    char *client_id;           /* "" leaves the choice to the bridge */
    uint64_t protocol_version; /* 4 or 5 */
    uint64_t keep_alive_s;
    bool clean_session;
    char *state_topic;            /* at the peer, or "" */
    uint64_t max_inflight;        /* 0 leaves it to the peer */
    uint64_t messages_per_second; /* 0 for no limit */
    bool forward_retain;
    struct bridge_rules rules;
    uint64_t chosen; /* see KEEPS_CHOICES */
};

struct bridge_configs {
    struct bridge_config *items;
    size_t count;
};

extern const struct schema bridge_rule_schema;
extern const struct schema bridge_schema;

bool bridge_config_equal(const struct bridge_config *a, const struct bridge_config *b);

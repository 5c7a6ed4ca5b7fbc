#include "proto-ipc/model/bridge.h"

#include <stdlib.h>

#include "common/base/address.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/model/base/checks.h"

enum {
    PLAIN_PORT = 1883,
    TLS_PORT = 8883,
    MAX_RULES = 1000,
    MAX_NAME_BYTES = 128,
    MAX_ADDRESS_BYTES = 300,
    MAX_ALPN_BYTES = 255,
    MAX_MESSAGES_PER_SECOND = 1000000,
};

static const char *const directions[] = { "in", "out", "both", NULL };

static bool check_prefixed(const char *key, const char *prefix, const char *filter,
                           struct fault *fault)
{
    char *whole = mem_printf("%s%s", prefix, filter);
    bool valid = check_filter(whole, fault) ||
                 fault_within(fault, "%s: with the filter it makes \"%.200s\", where ", key, whole);
    free(whole);
    return valid;
}

static bool check_share(const struct bridge_rule *rule, struct fault *fault)
{
    char *remote = mem_printf("%s%s", rule->remote_prefix, rule->filter);
    struct bytes group;
    struct bytes filter;
    bool valid = topic_split_share(bytes_str(remote), &group, &filter);
    free(remote);
    if (!valid)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "filter: a shared one reads $share/GROUP/FILTER");
    return !group.len || rule->direction == BRIDGE_IN ||
           fault_set(fault, FAULT_INVALID_INPUT, "direction: must be in for a shared subscription");
}

static bool finish_rule(void *value, struct fault *fault)
{
    const struct bridge_rule *rule = value;
    if (!*rule->filter && !(*rule->local_prefix && *rule->remote_prefix))
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "filter: must not be empty, unless both prefixes are set");
    return check_prefixed("localPrefix", rule->local_prefix, rule->filter, fault) &&
           check_prefixed("remotePrefix", rule->remote_prefix, rule->filter, fault) &&
           check_share(rule, fault);
}

#define RULE(key, type, member) FIELD(key, type, bridge_rule, member)

static const struct field rule_fields[] = {
    { RULE("filter", LINE, filter), .required = true, .max = TOPIC_MAX_LEN, .check = check_filter },
    { RULE("direction", CHOICE, direction), .required = true, .choices = directions },
    { RULE("qos", NUMBER, qos), .initial = 1, .max = 2 },
    { RULE("localPrefix", LINE, local_prefix), .max = TOPIC_MAX_LEN, .check = check_no_wildcard },
    { RULE("remotePrefix", LINE, remote_prefix), .max = TOPIC_MAX_LEN, .check = check_no_wildcard },
    { 0 },
};

const struct schema bridge_rule_schema = {
    .fields = rule_fields,
    .size = sizeof(struct bridge_rule),
    .finish = finish_rule,
};

/* rest is what follows the host in the address. */
static bool read_port(struct bridge_config *bridge, const char *rest, struct fault *fault)
{
    bridge->port = bridge->tls ? TLS_PORT : PLAIN_PORT;
    if (!*rest)
        return true;
    const char *digits = rest + (*rest == ':');
    bool numeric = *rest == ':' && digits[strspn(digits, "0123456789")] == 0;
    unsigned long port = numeric ? strtoul(digits, NULL, 10) : 0;
    if (port < 1 || port > UINT16_MAX)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "expected a port from 1 to 65535 at position %td",
                         digits - bridge->address + 1);
    bridge->port = (uint16_t)port;
    return true;
}

static bool read_address(struct bridge_config *bridge, struct fault *fault)
{
    const char *text = bridge->address;
    struct address ip;
    if (strstr(text, "://"))
        return fault_set(
            fault, FAULT_INVALID_INPUT,
            "write HOST or HOST:PORT, without the scheme at position 1; \"tls\" turns TLS on");
    if (*text == '[') {
        size_t len = strcspn(text + 1, "]");
        bridge->host = bytes_dup(bytes_of(text + 1, len));
        if (!text[1 + len] || !address_parse_ip(&ip, bridge->host))
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "expected an IPv6 address and ']' at position 2");
        return read_port(bridge, text + len + 2, fault);
    }
    size_t len = address_parse_ip(&ip, text) ? strlen(text) : strcspn(text, ":");
    bridge->host = bytes_dup(bytes_of(text, len));
    return check_host(bridge->host, fault) && read_port(bridge, text + len, fault);
}

static bool finish_bridge(void *value, struct fault *fault)
{
    struct bridge_config *bridge = value;
    if (!read_address(bridge, fault))
        return fault_within(fault, "address: ");
    if (*bridge->key && !*bridge->cert)
        return fault_set(fault, FAULT_INVALID_INPUT, "cert: is needed with key");
    if (*bridge->cert && !check_key(bridge->key, bridge->cert, fault))
        return fault_within(fault, "key: ");
    if (bridge->protocol_version == 4 && *bridge->password && !*bridge->username)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "username: MQTT 3.1.1 needs one with a password");
    return true;
}

static void release_bridge(void *value)
{
    free(((struct bridge_config *)value)->host);
}

#define BRIDGE(key, type, member) FIELD(key, type, bridge_config, member)

static const struct field bridge_fields[] = {
    { BRIDGE("name", LINE, name), .required = true, .min = 1, .max = MAX_NAME_BYTES },
    { BRIDGE("enabled", BOOL, enabled), .initial = true },
    { BRIDGE("address", LINE, address), .required = true, .min = 1, .max = MAX_ADDRESS_BYTES },
    { BRIDGE("tls", BOOL, tls) },
    { BRIDGE("ca", TEXT, ca), .max = CHECK_MAX_PEM_BYTES, .check = check_certificates },
    { BRIDGE("cert", TEXT, cert), .max = CHECK_MAX_PEM_BYTES, .check = check_certificates },
    { BRIDGE("key", TEXT, key), .max = CHECK_MAX_PEM_BYTES },
    { BRIDGE("insecure", BOOL, insecure) },
    { BRIDGE("alpn", LINE, alpn), .max = MAX_ALPN_BYTES },
    { BRIDGE("username", LINE, username), .max = UINT16_MAX },
    { BRIDGE("password", TEXT, password), .max = UINT16_MAX },
    { BRIDGE("clientId", LINE, client_id), .max = UINT16_MAX },
    { BRIDGE("protocolVersion", NUMBER, protocol_version), .initial = 5, .min = 4, .max = 5 },
    { BRIDGE("keepAlive", NUMBER, keep_alive_s), .initial = 60, .max = UINT16_MAX },
    { BRIDGE("cleanSession", BOOL, clean_session) },
    { BRIDGE("stateTopic", LINE, state_topic), .max = TOPIC_MAX_LEN, .check = check_no_wildcard },
    { BRIDGE("maxInflight", NUMBER, max_inflight), .max = UINT16_MAX },
    { BRIDGE("messagesPerSecond", NUMBER, messages_per_second), .max = MAX_MESSAGES_PER_SECOND },
    { BRIDGE("forwardRetain", BOOL, forward_retain), .initial = true },
    { BRIDGE("rules", LIST, rules), .item = &bridge_rule_schema, .max = MAX_RULES },
    { 0 },
};

const struct schema bridge_schema = {
    .fields = bridge_fields,
    .size = sizeof(struct bridge_config),
    KEEPS_CHOICES(bridge_config),
    .finish = finish_bridge,
    .release = release_bridge,
    .unique = "name",
};

bool bridge_config_equal(const struct bridge_config *a, const struct bridge_config *b)
{
    return schema_same_output(schema_write(&bridge_schema, a), schema_write(&bridge_schema, b));
}

#include "adminsrv/ctl/mosquitto/address.h"

#include <stdlib.h>

#include "adminsrv/ctl/mosquitto/link.h"
#include "adminsrv/ctl/mosquitto/process.h"
#include "adminsrv/ctl/rest/request.h"
#include "common/base/mem.h"

char *ctl_mosquitto_address(const struct ctl_call *call, struct json_object *report,
                            const char *kind)
{
    const char *given = ctl_text(call->options, "from");
    const char *colon = strrchr(given, ':');
    if (colon && !strchr(colon, ']'))
        return mem_strdup(given);
    if (*given)
        return mem_printf("%s:%d", given, strcmp(kind, "tls") == 0 ? 8883 : 1883);

    const char *listener = ctl_text(jsonx_get(jsonx_get(report, "configJson"), "mqtt"), kind);
    colon = strrchr(listener, ':');
    if (!colon)
        return NULL;
    struct bytes host = bytes_of(listener, (size_t)(colon - listener));
    bool everywhere =
        !host.len || bytes_equal(host, BYTES("0.0.0.0")) || bytes_equal(host, BYTES("[::]"));
    return everywhere ? mem_printf("localhost%s", colon) : mem_strdup(listener);
}

bool ctl_mosquitto_is_our_port(struct ctl_call *call, const char *address)
{
    struct json_object *stats = NULL;
    bool ours = false;
    (void)ctl_request(call, "GET", "stats", NULL, &stats);
    struct json_object *listeners = jsonx_get(stats, "listeners");
    for (size_t i = 0; i < ctl_length(listeners); i++) {
        const char *port =
            strrchr(ctl_text(json_object_array_get_idx(listeners, i), "address"), ':');
        ours |= port && strcmp(port, strrchr(address, ':')) == 0;
    }
    json_object_put(stats);
    return ours;
}

static bool answers(const char *address)
{
    struct fault silence;
    struct ctl_mqtt *mqtt =
        ctl_mqtt_open(&(struct ctl_mqtt_peer){ .address = address, .ca_file = "" }, &silence);
    bool answered = mqtt != NULL;
    ctl_mqtt_close(mqtt);
    return answered;
}

bool ctl_mosquitto_check_stopped(struct ctl_call *call, struct json_object *report)
{
    static const char *const kinds[] = { "tcp", "tls", "ws", "wss" };
    bool stopped = true;
    for (size_t i = 0; stopped && i < ARRAY_LEN(kinds); i++) {
        char *address = ctl_mosquitto_address(call, report, kinds[i]);
        if (address && answers(address) &&
            (ctl_given(call, "from") || !ctl_mosquitto_is_our_port(call, address)))
            stopped = ctl_fail(call, "Mosquitto still answers on %s; stop it first", address);
        free(address);
    }
    long pid = stopped ? ctl_mosquitto_find_process(call->operands[0]) : 0;
    if (pid)
        return ctl_fail(
            call, "Mosquitto still runs with this configuration, as process %ld; stop it first",
            pid);
    return stopped;
}

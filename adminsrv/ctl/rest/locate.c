#include "adminsrv/ctl/rest/locate.h"

#include <stdlib.h>

#include "adminsrv/ctl/rest/channel.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/config/config_file.h"
#include "common/platform/file.h"
#include "common/platform/os.h"

static char *socket_in(const char *directory, const char *name, struct fault *fault)
{
    if (file_exists(directory))
        return os_socket_path(directory, name, fault);
    fault_format(fault, FAULT_NOT_FOUND, "%s is missing, or closed to this user", directory);
    return NULL;
}

static char *socket_of_config(struct ctl_call *call, const char *path)
{
    const struct config_overrides overrides = {
        .data_dir = json_object_get_string(jsonx_get(call->options, "data")),
        .environment = true,
    };
    struct config *config = config_load(path, &overrides, &call->fault);
    char *socket = config ? socket_in(config->run_dir, CONFIG_CTL_SOCKET, &call->fault) : NULL;
    config_free(config);
    return socket;
}

static char *named_socket(struct ctl_call *call)
{
    char *path = file_path_absolute(ctl_text(call->options, "socket"));
    char *directory = file_path_directory(path);
    char *socket = socket_in(directory, path + os_path_last_separator(path) + 1, &call->fault);
    free(directory);
    free(path);
    return socket;
}

/* The first broker that has ever run is taken, even if it is stopped now: going on to the next
 * would send a command meant for a trial to the one in service. */
static char *search(struct ctl_call *call)
{
    char *places[] = {
        file_path_absolute(CONFIG_FILE_NAME),
        file_path_beside_program(CONFIG_FILE_NAME),
        file_path_beside_program("../../" CONFIG_FILE_NAME), /* a checkout, from build/bin */
        ctl_installed_config(),
    };
    char *socket = NULL;
    fault_format(&call->fault, FAULT_NOT_FOUND,
                 "found no config.json that this user may read; try %s, or --config",
                 ctl_way_to_rights);
    bool needs_no_file =
        ctl_given(call, "data") || getenv("ELXMQTT_DATA_DIR") || getenv("ELXMQTT_RUN_DIR");
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        if (!socket && (file_exists(places[i]) || (i == 0 && needs_no_file)))
            socket = socket_of_config(call, places[i]);
        free(places[i]);
    }
    return socket;
}

char *ctl_locate_socket(struct ctl_call *call)
{
    if (ctl_given(call, "socket"))
        return named_socket(call);
    const char *config =
        ctl_given(call, "config") ? ctl_text(call->options, "config") : getenv("ELXMQTT_CONFIG");
    if (!config)
        return search(call);
    if (file_exists(config) || getenv("ELXMQTT_DATA_DIR"))
        return socket_of_config(call, config);
    fault_format(&call->fault, FAULT_NOT_FOUND, "%s is missing, or closed to this user", config);
    return NULL;
}

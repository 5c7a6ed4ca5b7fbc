#include "adminsrv/ctl/mosquitto/paths.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/platform/file.h"

#define SEPARATORS "/\\"

static const char *relocation_at(const struct ctl_call *call, size_t index)
{
    struct json_object *all = jsonx_get(call->options, "relocate");
    return index < ctl_length(all) ? json_object_get_string(json_object_array_get_idx(all, index))
                                   : NULL;
}

bool ctl_mosquitto_check_relocations(struct ctl_call *call)
{
    const char *given;
    for (size_t i = 0; (given = relocation_at(call, i)); i++) {
        const char *sign = strchr(given, '=');
        if (!sign || sign == given || !sign[1])
            return ctl_misuse(call, "--relocate takes FROM=TO, such as /mosquitto=/srv/mosquitto");
    }
    return true;
}

/* By the longest FROM that path is, or lies in. NULL if there is none. */
static char *relocate(const struct ctl_call *call, const char *path)
{
    const char *given;
    const char *to = NULL;
    size_t longest = 0;
    for (size_t i = 0; (given = relocation_at(call, i)); i++) {
        size_t len = strcspn(given, "=");
        const char *target = given + len + 1;
        while (len && strchr(SEPARATORS, given[len - 1]))
            len--;
        if (strncmp(path, given, len) == 0 && strchr(SEPARATORS, path[len]) &&
            (!to || len > longest)) {
            to = target;
            longest = len;
        }
    }
    if (!to)
        return NULL;
    const char *rest = path + longest + strspn(path + longest, SEPARATORS);
    char *directory = file_path_absolute(to);
    char *moved = *rest ? file_path_join(directory, rest) : mem_strdup(directory);
    free(directory);
    return moved;
}

/* Mosquitto's working directory is unknown: a relative path is tried beside the configuration,
 * and then from here. */
char *ctl_mosquitto_locate(const struct ctl_call *call, const char *path)
{
    char *moved = relocate(call, path);
    if (moved)
        return moved;
    char *config = file_path_absolute(call->operands[0]);
    char *directory = file_path_directory(config);
    char *beside = file_path_join(directory, path);
    free(directory);
    free(config);
    if (file_exists(beside) || !file_exists(path))
        return beside;
    free(beside);
    return file_path_absolute(path);
}

static void warn_missing(struct json_object *report, const char *key, const char *path)
{
    char *message = mem_printf("tls.%s: there is no %s, and the broker will not start with that in "
                               "config.json; --relocate FROM=TO says where a container's files are",
                               key, path);
    struct json_object *note = json_object_new_object();
    jsonx_set_text(note, "kind", "warning");
    jsonx_set_text(note, "file", "config");
    jsonx_set_int(note, "line", 0);
    jsonx_set_text(note, "message", message);
    json_object_array_add(jsonx_get(report, "notes"), note);
    free(message);
}

void ctl_mosquitto_locate_certificates(const struct ctl_call *call, struct json_object *report)
{
    static const char *const keys[] = { "cert", "key", "clientCa", "clientCrl" };
    struct json_object *tls = jsonx_get(jsonx_get(report, "configJson"), "tls");
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (!*ctl_text(tls, keys[i]))
            continue;
        char *path = ctl_mosquitto_locate(call, ctl_text(tls, keys[i]));
        jsonx_set_text(tls, keys[i], path);
        if (!file_exists(path))
            warn_missing(report, keys[i], path);
        free(path);
    }
}

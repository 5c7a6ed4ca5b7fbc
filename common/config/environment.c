#include "common/config/environment.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <uv.h>

#include "common/base/mem.h"
#include "common/config/config_keys.h"
#include "common/platform/file.h"
#include "common/text/text.h"

#define PREFIX "ELXMQTT_"
#define FILE_ENDING "_FILE"

enum { MAX_VALUE_BYTES = 1 << 20 };

/* Blank lines after it go too. Blanks within the last line may be part of a password. */
static struct bytes without_line_end(struct bytes text)
{
    for (size_t i = text.len; i && bytes_has(BYTES(" \t\r\n"), text.ptr[i - 1]); i--) {
        if (bytes_has(BYTES("\r\n"), text.ptr[i - 1]))
            text.len = i - 1;
    }
    return text;
}

/* libuv's call gives UTF-8 on Windows too. */
char *environment_get(const char *name)
{
    char probe;
    size_t size = 1;
    int error = uv_os_getenv(name, &probe, &size);
    if (error != UV_ENOBUFS)
        return error ? NULL : mem_strdup("");
    char *text = mem_zalloc(size);
    if (uv_os_getenv(name, text, &size) == 0)
        text[without_line_end(bytes_str(text)).len] = 0;
    return text;
}

char *environment_read_file(const char *path, struct fault *fault)
{
    struct buf content = { 0 };
    char *value = NULL;
    if (file_read(path, MAX_VALUE_BYTES, &content, fault)) {
        struct bytes text = without_line_end(buf_bytes(&content));
        if (bytes_starts_with(text, BYTES("\xef\xbb\xbf")))
            text = bytes_skip(text, 3);
        if (!text.len)
            fault_format(fault, FAULT_INVALID_INPUT, "%s is empty", path);
        else if (!bytes_is_text(text))
            fault_format(fault, FAULT_INVALID_INPUT, "%s is not text in UTF-8", path);
        else
            value = bytes_dup(text);
    }
    buf_deinit(&content);
    return value;
}

/* "web.tlsAddr" is ELXMQTT_WEB_TLS_ADDR. Released with free(). */
static char *variable_of(const struct field *field, const char *ending)
{
    struct buf name = { 0 };
    buf_printf(&name, PREFIX);
    for (const unsigned char *c = (const unsigned char *)field->key; *c; c++)
        buf_printf(&name, "%s%c", isupper(*c) ? "_" : "", *c == '.' ? '_' : toupper(*c));
    buf_printf(&name, "%s", ending);
    return (char *)name.ptr;
}

/* Any other word stays a string, which the field then refuses. */
static struct json_object *parse_switch(const char *text)
{
    static const char *const words[] = { "false", "true", "0", "1", "no", "yes", "off", "on" };
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strcasecmp(text, words[i]) == 0)
            return json_object_new_boolean(i % 2 == 1);
    }
    return json_object_new_string(text);
}

/* No host or address holds a blank, so blanks and line breaks separate as commas do. */
static struct json_object *parse_list(const char *text)
{
    static const char separators[] = ", \t\r\n";
    struct json_object *list = json_object_new_array();
    while (*(text += strspn(text, separators))) {
        size_t len = strcspn(text, separators);
        json_object_array_add(list, json_object_new_string_len(text, (int)len));
        text += len;
    }
    return list;
}

static struct json_object *parse_value(const struct field *field, const char *text,
                                       struct fault *fault)
{
    if (!*text && config_key_is_secret(field)) {
        fault_format(fault, FAULT_INVALID_INPUT, "is empty; give it a value, or unset it");
        return NULL;
    }
    if (field->type->json_types & JSON_TYPE(object))
        return jsonx_parse(bytes_str(text), fault);
    if (field->type->json_types & JSON_TYPE(array))
        return parse_list(text);
    if (field->type->json_types & JSON_TYPE(boolean))
        return parse_switch(text);
    return json_object_new_string(text);
}

static char *read_indirectly(const struct field *field, const char *variable, const char *path,
                             struct fault *fault)
{
    if (!*path) {
        fault_format(fault, FAULT_INVALID_INPUT, "is empty; name a file, or unset it");
        return NULL;
    }
    char *text = environment_read_file(path, fault);
    /* ELXMQTT_TLS_KEY_FILE sounds as if it named the key, which must not reach the log as a path.
     */
    if (text && field->type == &FIELD_PATH && strpbrk(text, "\n{")) {
        fault_format(fault, FAULT_INVALID_INPUT, "%s holds no path; to use that file, set %s to it",
                     path, variable);
        free(text);
        return NULL;
    }
    return text;
}

bool environment_read_field(const struct field *field, char **name, struct json_object **value,
                            struct fault *fault)
{
    char *variable = variable_of(field, "");
    char *file_variable = variable_of(field, FILE_ENDING);
    char *text = environment_get(variable);
    char *path = environment_get(file_variable);
    *name = text || path ? mem_strdup(path ? file_variable : variable) : NULL;
    *value = NULL;
    if (text && path)
        fault_format(fault, FAULT_INVALID_INPUT, "cannot be set together with %s", variable);
    else if (text || (path && (text = read_indirectly(field, variable, path, fault))))
        *value = parse_value(field, text, fault);
    free(path);
    free(text);
    free(file_variable);
    free(variable);
    return !*name || *value || fault_within(fault, "%s: ", *name);
}

static bool ends_with(const char *text, const char *ending)
{
    size_t len = strlen(text);
    return len >= strlen(ending) && strcmp(text + len - strlen(ending), ending) == 0;
}

/* For a service called elxmqtt or elxmqtt-NAME, Kubernetes sets *_SERVICE_HOST, *_SERVICE_PORT*,
 * *_PORT=tcp://... and *_PORT_1883_TCP*. */
static bool is_service_link(const char *name, const char *value)
{
    if (ends_with(name, "_SERVICE_HOST") || strstr(name, "_SERVICE_PORT") ||
        (ends_with(name, "_PORT") && strstr(value, "://")))
        return true;
    for (const char *port = strstr(name, "_PORT_"); port; port = strstr(port + 1, "_PORT_")) {
        const char *number = port + strlen("_PORT_");
        struct bytes rest = bytes_str(number + strspn(number, "0123456789"));
        if (isdigit((unsigned char)*number) &&
            (bytes_starts_with(rest, BYTES("_TCP")) || bytes_starts_with(rest, BYTES("_UDP")) ||
             bytes_starts_with(rest, BYTES("_SCTP"))))
            return true;
    }
    return false;
}

static bool check_name(const char *name, struct fault *fault)
{
    if (strcmp(name, ENVIRONMENT_CONFIG) == 0 || strcmp(name, ENVIRONMENT_LAUNCHER_PIPE) == 0)
        return true;
    char *nearest = mem_strdup(ENVIRONMENT_CONFIG);
    const char *key = "-config";
    for (const struct field *field = config_schema.fields; field->key; field++) {
        char *variable = variable_of(field, ends_with(name, FILE_ENDING) ? FILE_ENDING : "");
        bool nearer = text_distance(name, variable) < text_distance(name, nearest);
        free(nearer ? nearest : variable);
        nearest = nearer ? variable : nearest;
        key = nearer ? field->key : key;
    }
    bool known = strcmp(name, nearest) == 0 ||
                 fault_set(fault, FAULT_INVALID_INPUT,
                           "%.100s: unknown variable; the nearest is %s (%s)", name, nearest, key);
    free(nearest);
    return known;
}

bool environment_check_names(struct fault *fault)
{
    uv_env_item_t *items = NULL;
    int count = 0;
    int error = uv_os_environ(&items, &count);
    if (error)
        return fault_set(fault, FAULT_UNAVAILABLE, "the environment: %s", uv_strerror(error));
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        ok = strncasecmp(items[i].name, PREFIX, strlen(PREFIX)) != 0 ||
             is_service_link(items[i].name, items[i].value) || check_name(items[i].name, fault);
    }
    uv_os_free_environ(items, count);
    return ok;
}

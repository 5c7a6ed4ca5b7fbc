/* Following a mosquitto.conf to the files that it names. They are read here, with the caller's own
 * rights, so that adminsrv never opens a path that a request names. */
#include "adminsrv/ctl/mosquitto/files.h"

#include <stdlib.h>

#include <uv.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/mosquitto/database.h"
#include "adminsrv/ctl/mosquitto/paths.h"
#include "common/base/mem.h"
#include "common/platform/file.h"

#define BLANKS " \t"
#define BOM "\xef\xbb\xbf"

struct gatherer {
    struct ctl_call *call;
    struct json_object *body;
    struct json_object *paths;
    const struct named_file *plugin_file; /* that the latest plugin reads, or NULL */
};

/* The files that the request has a key for, and the options that name them in its place. */
static const struct named_file {
    const char *key;
    const char *option;
    const char *directive; /* or NULL */
    const char *plugin;    /* a part of its name */
    const char *plugin_option;
} named_files[] = {
    { "passwordFile", "password-file", "password_file", "mosquitto_password_file",
      "password_file" },
    { "aclFile", "acl-file", "acl_file", "mosquitto_acl_file", "acl_file" },
    { "dynamicSecurity", "dynamic-security", NULL, "mosquitto_dynamic_security", "config_file" },
};

/* JSON cannot carry other bytes, and a denial with one replaced would deny nothing. */
static bool check_encoding(struct ctl_call *call, const char *path, struct bytes text)
{
    if (ctl_database_recognise(text))
        return ctl_fail(call, "%s: is Mosquitto's database, mosquitto.db, and not a text", path);
    for (size_t number = 1; text.len; number++) {
        const uint8_t *end = memchr(text.ptr, '\n', text.len);
        struct bytes line = bytes_of(text.ptr, end ? (size_t)(end - text.ptr) + 1 : text.len);
        text = bytes_skip(text, line.len);
        if (!bytes_is_text(line) && (line.ptr[0] != '#' || bytes_has(line, 0)))
            return ctl_fail(call, "%s: line %zu is not UTF-8 text; save the file as UTF-8", path,
                            number);
    }
    return true;
}

static bool read_into(struct ctl_call *call, const char *path, struct json_object *object,
                      const char *key)
{
    struct buf text = { 0 };
    bool read = ctl_read_file(call, path, &text) && check_encoding(call, path, buf_bytes(&text));
    if (read)
        jsonx_set_bytes(object, key, buf_bytes(&text));
    buf_deinit(&text);
    return read;
}

static bool read_named(struct gatherer *g, const struct named_file *file, const char *path)
{
    jsonx_set_text(g->paths, file->key, path);
    return read_into(g->call, path, g->body, file->key);
}

static bool follow_text(struct gatherer *g, const char *text, bool is_main);

static bool include_file(struct gatherer *g, const char *directory, const char *name)
{
    char *path = file_path_join(directory, name);
    struct json_object *file = json_object_new_object();
    json_object_array_add(jsonx_get(g->body, "includes"), file);
    jsonx_set_text(file, "name", path);
    bool read =
        read_into(g->call, path, file, "text") && follow_text(g, ctl_text(file, "text"), false);
    free(path);
    return read;
}

/* Mosquitto's order: by letter, and only then by case. */
static int compare_names(const void *first, const void *second)
{
    const char *a = json_object_get_string(*(struct json_object *const *)first);
    const char *b = json_object_get_string(*(struct json_object *const *)second);
    int order = strcasecmp(a, b);
    return order ? order : strcmp(a, b);
}

static bool include_directory(struct gatherer *g, const char *directory)
{
    uv_fs_t request;
    uv_dirent_t entry;
    struct json_object *names = json_object_new_array();
    int status = uv_fs_scandir(NULL, &request, directory, 0, NULL);
    while (status >= 0 && uv_fs_scandir_next(&request, &entry) == 0) {
        const char *ending = strrchr(entry.name, '.');
        if (ending && ending != entry.name && strcmp(ending, ".conf") == 0)
            json_object_array_add(names, json_object_new_string(entry.name));
    }
    uv_fs_req_cleanup(&request);
    json_object_array_sort(names, compare_names);

    bool read = status >= 0 ||
                ctl_fail(g->call, "include_dir %s: %s; --relocate or --include-dir names another",
                         directory, uv_strerror(status));
    for (size_t i = 0; read && i < ctl_length(names); i++)
        read =
            include_file(g, directory, json_object_get_string(json_object_array_get_idx(names, i)));
    json_object_put(names);
    return read;
}

static bool is_bridge_file(const char *directive)
{
    return strcmp(directive, "bridge_cafile") == 0 || strcmp(directive, "bridge_certfile") == 0 ||
           strcmp(directive, "bridge_keyfile") == 0;
}

static void note_plugin(struct gatherer *g, const char *directive, const char *value)
{
    static const char *const loaders[] = { "plugin", "auth_plugin", "global_plugin",
                                           "plugin_load" };
    for (size_t i = 0; i < ARRAY_LEN(loaders); i++) {
        if (strcmp(directive, loaders[i]) != 0)
            continue;
        g->plugin_file = NULL;
        for (size_t k = 0; k < ARRAY_LEN(named_files); k++) {
            if (strstr(value, named_files[k].plugin))
                g->plugin_file = &named_files[k];
        }
    }
}

static const struct named_file *find_named(const struct gatherer *g, const char *directive)
{
    static const char *const prefixes[] = { "plugin_opt_", "auth_opt_" };
    for (size_t i = 0; g->plugin_file && i < ARRAY_LEN(prefixes); i++) {
        size_t len = strlen(prefixes[i]);
        if (strncmp(directive, prefixes[i], len) == 0 &&
            strcmp(directive + len, g->plugin_file->plugin_option) == 0)
            return g->plugin_file;
    }
    for (size_t i = 0; i < ARRAY_LEN(named_files); i++) {
        if (named_files[i].directive && strcmp(named_files[i].directive, directive) == 0)
            return &named_files[i];
    }
    return NULL;
}

/* As in Mosquitto, include_dir counts in the main file only. */
static bool follow(struct gatherer *g, const char *directive, const char *value, bool is_main)
{
    note_plugin(g, directive, value);
    const struct named_file *file = find_named(g, directive);
    char *path = ctl_mosquitto_locate(g->call, value);
    bool followed = true;
    if (file && !jsonx_get(g->body, file->key))
        followed = read_named(g, file, path) ||
                   fault_within(&g->call->fault,
                                "%s (--relocate or --%s names another): ", directive, file->option);
    else if (is_main && strcmp(directive, "include_dir") == 0 && !ctl_given(g->call, "include-dir"))
        followed = include_directory(g, path);
    else if (is_bridge_file(directive) &&
             !read_into(g->call, path, jsonx_get(g->body, "files"), value))
        /* The report then has the line. */
        ctl_warn("%s; --relocate FROM=TO says where a container's files are",
                 g->call->fault.message);
    free(path);
    return followed;
}

static bool follow_line(struct gatherer *g, char *line, bool is_main)
{
    if (bytes_starts_with(bytes_str(line), BYTES(BOM)))
        line += strlen(BOM);
    char *directive = line + strspn(line, BLANKS);
    char *gap = directive + strcspn(directive, BLANKS);
    char *value = gap + strspn(gap, BLANKS);
    for (char *end = value + strlen(value); end > value && strchr(BLANKS, end[-1]); end--)
        end[-1] = 0;
    if (!*value || *directive == '#')
        return true;
    *gap = 0;
    return follow(g, directive, value, is_main);
}

static bool follow_text(struct gatherer *g, const char *text, bool is_main)
{
    bool followed = true;
    for (size_t len = 0; followed && *text; text += len + (text[len] != 0)) {
        len = strcspn(text, "\r\n");
        char *line = bytes_dup(bytes_of(text, len));
        followed = follow_line(g, line, is_main);
        free(line);
    }
    return followed;
}

static bool gather(struct gatherer *g, const char *config)
{
    struct json_object *options = g->call->options;
    for (size_t i = 0; i < ARRAY_LEN(named_files); i++) {
        const char *path = ctl_text(options, named_files[i].option);
        if (*path && !read_named(g, &named_files[i], path))
            return false;
    }
    jsonx_set_text(g->paths, "config", config);
    if (!read_into(g->call, config, g->body, "config") ||
        !follow_text(g, ctl_text(g->body, "config"), true))
        return false;
    return !ctl_given(g->call, "include-dir") ||
           include_directory(g, ctl_text(options, "include-dir"));
}

bool ctl_mosquitto_gather(struct ctl_call *call, struct json_object *body,
                          struct json_object *paths)
{
    struct gatherer g = { .call = call, .body = body, .paths = paths };
    jsonx_set(body, "includes", json_object_new_array());
    jsonx_set(body, "files", json_object_new_object());
    return ctl_mosquitto_check_relocations(call) && gather(&g, call->operands[0]);
}

/* Reading and writing config.json. Writers hold the lock on its directory, since systemd starts
 * both daemons at once. */
#include "common/config/config_file.h"

#include <stdlib.h>
#include <strings.h>
#include <uv.h>

#include "common/access/password.h"
#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/platform/os.h"
#include "common/text/json_place.h"
#include "common/text/jsonx.h"

enum { MAX_FILE_SIZE = 1 << 20 };

/* The file of a first start, and the defaults of every other. */
static const char default_text[] =
    "{\n"
    "  \"dataDir\": \"data\",\n"
    "  \"auth\": { \"username\": \"admin\", \"password\": \"admin\" },\n"
    "  \"mqtt\": { \"tcp\": \":1883\", \"tls\": \":8883\" },\n"
    "  \"web\": { \"addr\": \":8567\", \"tlsAddr\": \"\" },\n"
    "  \"tls\": { \"cert\": \"\", \"key\": \"\", \"selfSigned\": true,\n"
    "            \"hosts\": [\"localhost\", \"127.0.0.1\", \"::1\"] },\n"
    "  \"logLevel\": \"info\",\n"
    "  \"logFormat\": \"text\",\n"
    "  \"persistence\": true\n"
    "}\n";

/* A missing file reads as the default one. */
static struct json_object *read_document(const char *path, bool *missing, struct fault *fault)
{
    struct buf text = { 0 };
    struct json_object *document = NULL;
    if (file_read(path, MAX_FILE_SIZE, &text, fault)) {
        document = jsonx_parse(buf_bytes(&text), fault);
        size_t line;
        /* A second "auth" or "tls" would silently undo the first. */
        if (!document ||
            !json_place_check_repeats(buf_bytes(&text), config_is_note, &line, fault)) {
            fault_prepend(fault, "%s: ", path);
            json_object_put(document);
            document = NULL;
        }
    } else if (fault->code == FAULT_NOT_FOUND) {
        *missing = true;
        document = jsonx_parse(bytes_str(default_text), fault);
    }
    buf_deinit(&text);
    if (document && !jsonx_expect(document, json_type_object, path, fault)) {
        json_object_put(document);
        return NULL;
    }
    return document;
}

struct config *config_load(const char *path, const struct config_overrides *overrides,
                           struct fault *fault)
{
    char *absolute = file_path_absolute(path);
    struct json_object *defaults = jsonx_parse(bytes_str(default_text), fault);
    bool missing = false;
    struct json_object *document = read_document(absolute, &missing, fault);
    struct json_object *given = missing ? NULL : document;
    struct config *config =
        document ? config_from_json(defaults, given, absolute, overrides, fault) : NULL;
    json_object_put(document);
    json_object_put(defaults);
    free(absolute);
    return config;
}

/* Follows a link to the file, and respects a read-only mode, which a rename would not. */
static bool write_document(const char *path, struct json_object *document, struct fault *fault)
{
    uv_fs_t info;
    bool read_only = uv_fs_stat(NULL, &info, path, NULL) == 0 && !(info.statbuf.st_mode & 0200);
    uv_fs_req_cleanup(&info);
    if (read_only)
        return fault_set(fault, FAULT_UNAVAILABLE, "%s is read-only", path);

    uv_fs_t real;
    const char *target = uv_fs_realpath(NULL, &real, path, NULL) == 0 ? real.ptr : path;
    const struct bytes parts[] = { jsonx_print_pretty(document), BYTES("\n") };
    bool ok = file_replace_parts(target, parts, ARRAY_LEN(parts), fault);
    uv_fs_req_cleanup(&real);
    return ok;
}

/* Keys are read in any letter case, so every spelling of the old password has to go. */
static void replace_password(struct json_object *document, const char *hash)
{
    struct json_object *auth = NULL;
    json_object_object_foreach (document, section_name, section) {
        if (strcasecmp(section_name, "auth") != 0 ||
            !json_object_is_type(section, json_type_object))
            continue;
        auth = section;
        json_object_object_foreach (auth, name, value) {
            (void)value;
            if (strcasecmp(name, "password") == 0 || strcasecmp(name, "passwordHash") == 0)
                json_object_object_del(auth, name);
        }
    }
    if (!auth)
        auth = jsonx_set(document, "auth", json_object_new_object());
    jsonx_set_text(auth, "passwordHash", hash);
}

static bool store_hash(const char *path, const char *hash, struct fault *fault)
{
    bool missing = false;
    struct json_object *document = read_document(path, &missing, fault);
    if (!document)
        return false;
    replace_password(document, hash);
    bool ok = write_document(path, document, fault);
    json_object_put(document);
    return ok;
}

static struct os_lock *lock_directory_of(const char *path, struct fault *fault)
{
    char *directory = file_path_directory(path);
    struct os_lock *lock =
        file_make_private_directory(directory, fault) ? os_lock_directory(directory, fault) : NULL;
    free(directory);
    return lock;
}

bool config_store_password_hash(const struct config *config, const char *hash, struct fault *fault)
{
    if (config->auth.variable[0])
        return fault_set(fault, FAULT_FORBIDDEN, "it is set by %s; change it there",
                         config->auth.variable);
    struct os_lock *lock = lock_directory_of(config->path, fault);
    bool ok = lock && store_hash(config->path, hash, fault);
    os_unlock(lock);
    /* Whatever is wrong with the file, it is not the caller's input. */
    if (!ok)
        fault->code = FAULT_UNAVAILABLE;
    return ok;
}

static void hash_password(struct config *config)
{
    free(config->auth.password_hash);
    config->auth.password_hash = password_hash(bytes_str(config->auth.password));
    memset(config->auth.password, 0, strlen(config->auth.password));
}

struct config *config_load_for_start(const char *path, const struct config_overrides *overrides,
                                     struct fault *fault)
{
    struct config *config = config_load(path, overrides, fault);
    if (!config || !config->auth.password[0])
        return config;
    if (config->auth.variable[0]) {
        hash_password(config);
        return config;
    }
    /* The file is to be written, which the other daemon may have done by now. */
    config_free(config);
    char *absolute = file_path_absolute(path);
    struct fault trouble;
    struct os_lock *lock = lock_directory_of(absolute, &trouble);
    config = config_load(absolute, overrides, fault);
    /* A missing file has the default password, so this is also what creates it. */
    if (config && config->auth.password[0]) {
        hash_password(config);
        if (!lock || !store_hash(absolute, config->auth.password_hash, &trouble)) {
            config_add_warning(config, mem_printf("auth.password was not replaced by its hash: %s",
                                                  trouble.message));
        }
    }
    os_unlock(lock);
    free(absolute);
    return config;
}

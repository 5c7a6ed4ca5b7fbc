/* Turns a backup into config.json, data/ and tls/. They are unpacked and checked in a staging
 * directory, and moved into place only when whole. It needs no running broker. */
#include "adminsrv/ctl/commands/restore.h"

#include <errno.h>
#include <stdlib.h>
#include <uv.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/output.h"
#include "adminsrv/ctl/base/print.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/platform/file.h"
#include "common/platform/os.h"

enum { FORMAT_VERSION = 1 };

/* The parts of a ustar header that matter here. */
enum { BLOCK = 512, NAME_LEN = 100, SIZE_AT = 124, SIZE_LEN = 12, TYPE_AT = 156, MAGIC_AT = 257 };

#define MANIFEST "manifest.json"

/* Only these names are ever written, so an archive cannot reach outside the directory. */
static const struct member {
    const char *name;
    const char *tls_key; /* the key under "tls" in config.json that must point at it */
} members[] = {
    { CONFIG_FILE_NAME, NULL },
    { MANIFEST, NULL },
    { "data/users.json", NULL },
    { "data/broker.db", NULL },
    { "data/admin.db", NULL },
    { "data/" CONFIG_SELF_SIGNED_CERT, NULL },
    { "data/" CONFIG_SELF_SIGNED_KEY, NULL },
    { "tls/cert.pem", "cert" },
    { "tls/key.pem", "key" },
    { "tls/client-ca.pem", "clientCa" },
    { "tls/client-crl.pem", "clientCrl" },
};

/* What is moved into place; the config goes last, because it makes the directory a broker's. */
static const char *const results[] = { "data", "tls", CONFIG_FILE_NAME };

struct restore {
    struct ctl_call *call;
    FILE *archive;
    const char *target;
    char *stage;
    struct buf path; /* what staged() returned last */
};

static const char *staged(struct restore *restore, const char *name)
{
    restore->path.len = 0;
    buf_printf(&restore->path, "%s/%s", restore->stage, name);
    return (const char *)restore->path.ptr;
}

static bool damaged(struct restore *restore, const char *what)
{
    return ctl_fail(restore->call, "%s: %s", restore->call->operands[0], what);
}

static bool is_member(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(members); i++) {
        if (strcmp(members[i].name, name) == 0)
            return true;
    }
    return false;
}

/* Octal, or for the largest files big-endian binary. */
static uint64_t read_size(const uint8_t *field)
{
    uint64_t size = 0;
    for (size_t i = field[0] & 0x80 ? 1 : 0; i < SIZE_LEN; i++) {
        if (field[0] & 0x80)
            size = size << 8 | field[i];
        else if (field[i] >= '0' && field[i] <= '7')
            size = size << 3 | (field[i] - '0');
    }
    return size;
}

static bool unpack_file(struct restore *restore, const char *name, uint64_t size)
{
    struct fault *fault = &restore->call->fault;
    struct ctl_output output;
    char *directory = file_path_directory(staged(restore, name));
    bool ok = file_make_private_directory(directory, fault) &&
              ctl_output_open(&output, staged(restore, name), fault);
    free(directory);
    if (!ok)
        return false;
    while (ok && size) {
        uint8_t block[BLOCK];
        size_t used = size < BLOCK ? (size_t)size : BLOCK;
        ok = fread(block, BLOCK, 1, restore->archive) == 1 || damaged(restore, "is cut short");
        if (ok && !ctl_output_write(&output, bytes_of(block, used)))
            break;
        size -= used;
    }
    return ctl_output_close(&output, ok, fault);
}

static bool unpack(struct restore *restore)
{
    uint8_t header[BLOCK];
    while (fread(header, BLOCK, 1, restore->archive) == 1 && header[0]) {
        if (memcmp(header + MAGIC_AT, "ustar", strlen("ustar")) != 0)
            return damaged(restore, "is not a tar archive; if it is compressed, unpack it first");
        char text[NAME_LEN + 1] = "";
        memcpy(text, header, NAME_LEN);
        const char *name = strncmp(text, "./", 2) == 0 ? text + 2 : text;
        if (header[TYPE_AT] == '5')
            continue; /* a directory, in a backup that somebody packed again */
        if (header[TYPE_AT] != '0' || !is_member(name))
            return ctl_fail(restore->call, "%s: %s has no place in a backup",
                            restore->call->operands[0], name);
        if (!unpack_file(restore, name, read_size(header + SIZE_AT)))
            return false;
    }
    return true;
}

static bool check_manifest(struct restore *restore)
{
    if (!file_exists(staged(restore, MANIFEST)))
        return damaged(restore, "is cut short, or is not a backup: it has no " MANIFEST);
    struct json_object *manifest = ctl_read_json(restore->call, staged(restore, MANIFEST));
    struct json_object *files = jsonx_get(manifest, "files");
    bool ok = manifest && (ctl_number(manifest, "version") == FORMAT_VERSION ||
                           damaged(restore, "is from a newer version of elxmqttbroker"));
    for (size_t i = 0; ok && i < ctl_length(files); i++) {
        const char *name = (const char *)jsonx_bytes(json_object_array_get_idx(files, i)).ptr;
        ok = file_exists(staged(restore, name)) ||
             ctl_fail(restore->call, "%s: lacks %s", restore->call->operands[0], name);
    }
    json_object_put(manifest);
    return ok;
}

/* The copy must use its own files, not the original's, which may be in service on this machine. */
static bool adapt_config(struct restore *restore)
{
    struct json_object *config = ctl_read_json(restore->call, staged(restore, CONFIG_FILE_NAME));
    if (!config)
        return false;
    struct json_object *patch = json_object_new_object();
    struct json_object *tls = jsonx_set(patch, "tls", json_object_new_object());
    jsonx_set_text(patch, "dataDir", "data");
    jsonx_set(patch, "runDir", NULL);
    for (size_t i = 0; i < ARRAY_LEN(members); i++) {
        if (members[i].tls_key && file_exists(staged(restore, members[i].name)))
            jsonx_set_text(tls, members[i].tls_key, members[i].name);
    }
    bool ok = jsonx_expect(config, json_type_object, CONFIG_FILE_NAME, &restore->call->fault);
    if (ok) {
        jsonx_merge(config, patch);
        const struct bytes text[] = { jsonx_print_pretty(config), BYTES("\n") };
        ok = file_replace_parts(staged(restore, CONFIG_FILE_NAME), text, ARRAY_LEN(text),
                                &restore->call->fault);
    }
    json_object_put(patch);
    json_object_put(config);
    return ok;
}

static bool move_into_place(struct restore *restore)
{
    bool ok = true;
    for (size_t i = 0; ok && i < ARRAY_LEN(results); i++) {
        char *to = file_path_join(restore->target, results[i]);
        const char *from = staged(restore, results[i]);
        if (file_exists(from)) {
            os_sync_directory(from);
            ok = rename(from, to) == 0 ||
                 ctl_fail(restore->call, "cannot write %s: %s", to, strerror(errno));
        }
        free(to);
    }
    os_sync_directory(restore->target);
    return ok;
}

/* On Windows, remove() takes no directory. */
static void remove_entry(const char *path)
{
    uv_fs_t request = { 0 };
    if (remove(path) != 0)
        uv_fs_rmdir(NULL, &request, path, NULL);
    uv_fs_req_cleanup(&request);
}

static void remove_stage(struct restore *restore)
{
    for (size_t i = 0; i < ARRAY_LEN(members); i++)
        remove_entry(staged(restore, members[i].name));
    for (size_t i = 0; i < ARRAY_LEN(results); i++)
        remove_entry(staged(restore, results[i]));
    remove_entry(restore->stage);
}

static bool check_target(struct ctl_call *call, const char *target)
{
    bool ok = true;
    for (size_t i = 0; ok && i < ARRAY_LEN(results); i++) {
        char *path = file_path_join(target, results[i]);
        ok = !file_exists(path) ||
             ctl_fail(call, "%s exists; move it away, or choose another directory", path);
        free(path);
    }
    return ok;
}

static bool restore_from(struct ctl_call *call, FILE *archive, const char *target)
{
    struct restore restore = {
        call, archive, target, file_path_join(target, "restore.tmp"), { 0 }
    };
    remove_stage(&restore); /* an interrupted run may have left one */
    bool ok = file_make_private_directory(restore.stage, &call->fault) && unpack(&restore) &&
              check_manifest(&restore) && adapt_config(&restore) && move_into_place(&restore);
    remove_stage(&restore);
    buf_deinit(&restore.path);
    free(restore.stage);
    return ok;
}

bool ctl_run_restore(struct ctl_call *call)
{
    const char *source = call->operands[0];
    FILE *archive = strcmp(source, "-") == 0 ? stdin : fopen(source, "rb");
    if (!archive)
        return ctl_fail(call, "cannot read %s: %s", source, strerror(errno));
    char *target = file_path_absolute(call->operands[1]);
    bool ok = check_target(call, target) && restore_from(call, archive, target);
    if (ok) {
        char *config = file_path_join(target, CONFIG_FILE_NAME);
        jsonx_set_text(call->fields, "config", config);
        if (call->json)
            ctl_print_json(call->fields);
        else
            ctl_say("Restored. Start the broker with -config %s", config);
        free(config);
    }
    free(target);
    (void)fclose(archive);
    return ok;
}

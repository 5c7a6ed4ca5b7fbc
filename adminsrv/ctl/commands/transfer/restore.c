/* Turns a backup into config.json, data/ and tls/. They are unpacked and checked in a staging
 * directory, and moved into place only when whole. It needs no running broker. */
#include "adminsrv/ctl/commands/transfer/restore.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdlib.h>
#include <uv.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/output.h"
#include "adminsrv/ctl/base/print.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/history/files.h"
#include "common/platform/file.h"
#include "common/platform/library.h"
#include "common/platform/os.h"

#define FUNCTIONS(X)            \
    X(archive_entry_filetype)   \
    X(archive_entry_hardlink)   \
    X(archive_entry_pathname)   \
    X(archive_entry_size)       \
    X(archive_error_string)     \
    X(archive_read_data_block)  \
    X(archive_read_free)        \
    X(archive_read_new)         \
    X(archive_read_next_header) \
    X(archive_read_open_FILE)   \
    X(archive_read_support_format_tar)
LIBRARY(libarchive, FUNCTIONS);

enum { FORMAT_VERSION = 1 };

#define MANIFEST "manifest.json"
#define HISTORY "data/" HISTORY_DIRECTORY

/* Only these names and those of the history's files are ever written, so an archive cannot reach
 * outside the directory. */
static const struct member {
    const char *name;
    const char *tls_key; /* the key under "tls" in config.json that must point at it */
} members[] = {
    { CONFIG_FILE_NAME, NULL },
    { MANIFEST, NULL },
    { "data/users.json", NULL },
    { "data/broker.db", NULL },
    { "data/admin.db", NULL },
    { "data/sinks.db", NULL },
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
    struct archive *archive;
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
    struct history_name ignored;
    return bytes_starts_with(bytes_str(name), BYTES(HISTORY "/")) &&
           history_name_parse(name + strlen(HISTORY "/"), &ignored);
}

static bool unreadable(struct restore *restore)
{
    const char *cause = libarchive.archive_error_string(restore->archive);
    return ctl_fail(restore->call, "%s: is cut short or damaged (%s)", restore->call->operands[0],
                    cause ? cause : "a file in it has holes");
}

/* Holes are refused, or a small archive could fill the disk. */
static bool copy_content(struct restore *restore, int64_t size, struct ctl_output *output)
{
    for (int64_t copied = 0; copied < size;) {
        const void *data = NULL;
        size_t len = 0;
        la_int64_t offset = 0;
        if (libarchive.archive_read_data_block(restore->archive, &data, &len, &offset) !=
                ARCHIVE_OK ||
            offset != copied)
            return unreadable(restore);
        if (!ctl_output_write(output, bytes_of(data, len)))
            break; /* closing reports it */
        copied += (int64_t)len;
    }
    return true;
}

static bool unpack_file(struct restore *restore, const char *name, int64_t size)
{
    struct fault *fault = &restore->call->fault;
    struct ctl_output output;
    char *directory = file_path_directory(staged(restore, name));
    /* Made as the parent of another, data would not be private. */
    bool ok = file_make_private_directory(staged(restore, "data"), fault) &&
              file_make_private_directory(directory, fault) &&
              ctl_output_open(&output, staged(restore, name), fault);
    free(directory);
    return ok && ctl_output_close(&output, copy_content(restore, size, &output), fault);
}

static bool unpack_entry(struct restore *restore, struct archive_entry *entry)
{
    const char *name = libarchive.archive_entry_pathname(entry);
    if (!name)
        name = "a file without a name";
    if (strncmp(name, "./", 2) == 0)
        name += 2;
    if (libarchive.archive_entry_filetype(entry) == AE_IFDIR)
        return true; /* in a backup that somebody packed again */
    if (libarchive.archive_entry_filetype(entry) != AE_IFREG ||
        libarchive.archive_entry_hardlink(entry) || !is_member(name))
        return ctl_fail(restore->call, "%s: %s has no place in a backup",
                        restore->call->operands[0], name);
    return unpack_file(restore, name, libarchive.archive_entry_size(entry));
}

static bool unpack(struct restore *restore, FILE *file)
{
    libarchive.archive_read_support_format_tar(restore->archive);
    if (libarchive.archive_read_open_FILE(restore->archive, file) != ARCHIVE_OK)
        return damaged(
            restore,
            ferror(file)
                ? "cannot be read"
                : "is not a tar archive, or is cut short; if it is compressed, unpack it first");
    for (;;) {
        struct archive_entry *entry = NULL;
        int result = libarchive.archive_read_next_header(restore->archive, &entry);
        if (result == ARCHIVE_EOF)
            return true;
        /* A warning is about something that is not used, such as the owner's name. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return unreadable(restore);
        if (!unpack_entry(restore, entry))
            return false;
    }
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
    if (file_exists(staged(restore, HISTORY)))
        os_sync_directory(staged(restore, HISTORY));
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

static void remove_history(struct restore *restore)
{
    struct buf names = { 0 };
    struct fault ignored;
    const char *directory = staged(restore, HISTORY);
    history_list(directory, &names, &ignored);
    for (size_t i = 0; i < BUF_COUNT(&names, struct history_name); i++) {
        char *path = history_path(directory, BUF_ITEMS(&names, struct history_name)[i]);
        remove_entry(path);
        free(path);
    }
    remove_entry(directory);
    buf_deinit(&names);
}

static void remove_stage(struct restore *restore)
{
    remove_history(restore);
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

static bool restore_from(struct ctl_call *call, FILE *file, const char *target)
{
    if (!library_load(&libarchive.library, &call->fault))
        return false;
    struct restore restore = { call,
                               mem_checked(libarchive.archive_read_new()),
                               target,
                               file_path_join(target, "restore.tmp"),
                               { 0 } };
    remove_stage(&restore); /* an interrupted run may have left one */
    bool ok = file_make_private_directory(restore.stage, &call->fault) && unpack(&restore, file) &&
              check_manifest(&restore) && adapt_config(&restore) && move_into_place(&restore);
    remove_stage(&restore);
    libarchive.archive_read_free(restore.archive);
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

/* A tar of all state, taken while the broker runs. Each database is copied within one read
 * transaction, which its writer does not wait for, to a file that has no name once it is open. */
#include <stdio.h>
#include <stdlib.h>

#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/transfer/routes.h"
#include "adminsrv/api/transfer/tar.h"
#include "adminsrv/base/app.h"
#include "adminsrv/db/db.h"
#include "adminsrv/http/query.h"
#include "adminsrv/state/state.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/history/files.h"
#include "common/platform/file.h"
#include "common/text/jsonx.h"

enum { FORMAT_VERSION = 1, BUSY_TIMEOUT_MS = 5000, MAX_SMALL_FILE = 64 << 20 };

struct backup {
    struct adm_app *app;
    struct adm_tar *tar;
    struct json_object *names;
    bool with_history;
};

static bool copy_database(const char *from, const char *to, struct fault *fault)
{
    sqlite3 *source = NULL;
    sqlite3 *copy = NULL;
    int result = sqlite3_open_v2(from, &source, SQLITE_OPEN_READONLY, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_open(to, &copy);
    if (result == SQLITE_OK)
        result = sqlite3_exec(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL,
                              NULL, NULL);
    if (result == SQLITE_OK) {
        sqlite3_busy_timeout(source, BUSY_TIMEOUT_MS);
        sqlite3_backup *run = sqlite3_backup_init(copy, "main", source, "main");
        result = run ? sqlite3_backup_step(run, -1) : sqlite3_errcode(copy);
        sqlite3_backup_finish(run);
    }
    sqlite3_close(copy);
    sqlite3_close(source);
    return result == SQLITE_DONE ||
           fault_set(fault, FAULT_UNAVAILABLE, "cannot copy %s: %s", from, sqlite3_errstr(result));
}

static bool add_copy(struct backup *backup, const char *name, const char *path, struct fault *fault)
{
    uv_fs_t request;
    int result = uv_fs_stat(NULL, &request, path, NULL);
    uint64_t size = request.statbuf.st_size;
    uv_fs_req_cleanup(&request);
    if (result == 0) {
        result = uv_fs_open(NULL, &request, path, UV_FS_O_RDONLY, 0, NULL);
        uv_fs_req_cleanup(&request);
    }
    if (result < 0)
        return fault_set(fault, FAULT_UNAVAILABLE, "%s: %s", path, uv_strerror(result));
    adm_tar_add_file(backup->tar, name, result, size);
    json_object_array_add(backup->names, json_object_new_string(name));
    return true;
}

static bool add_database(struct backup *backup, const char *file, struct fault *fault)
{
    char *name = mem_printf("data/%s", file);
    char *path = file_path_join(backup->app->config->data_dir, file);
    /* A name for each: on Windows it stays taken while the removed file is open. */
    char *scratch = mem_printf("%s.backup.tmp", path);
    (void)remove(scratch); /* a crash may have left it */
    bool ok = !file_exists(path) ||
              (copy_database(path, scratch, fault) && add_copy(backup, name, scratch, fault));
    (void)remove(scratch);
    free(scratch);
    free(path);
    free(name);
    return ok;
}

/* A file that is finished and has no WAL never changes, and needs no room for a copy. */
static bool add_history_file(struct backup *backup, struct history_name which, bool finished,
                             struct fault *fault)
{
    char *file = history_path(HISTORY_DIRECTORY, which);
    char *name = mem_printf("data/%s", file);
    char *path = file_path_join(backup->app->config->data_dir, file);
    char *wal = mem_printf("%s-wal", path);
    char *journal = mem_printf("%s-journal", path);
    bool ok = finished && !file_exists(wal) && !file_exists(journal)
                  ? add_copy(backup, name, path, fault)
                  : add_database(backup, file, fault);
    ok = ok || !file_exists(path); /* it has expired meanwhile */
    free(journal);
    free(wal);
    free(path);
    free(name);
    free(file);
    return ok;
}

static bool add_history(struct backup *backup, struct fault *fault)
{
    struct buf names = { 0 };
    char *directory = file_path_join(backup->app->config->data_dir, HISTORY_DIRECTORY);
    bool ok = history_list(directory, &names, fault);
    for (size_t i = 0; ok && i < BUF_COUNT(&names, struct history_name); i++)
        ok = add_history_file(backup, BUF_ITEMS(&names, struct history_name)[i],
                              history_superseded(&names, i), fault);
    free(directory);
    buf_deinit(&names);
    return ok;
}

static void add_bytes(struct backup *backup, const char *name, struct buf *content)
{
    adm_tar_add_bytes(backup->tar, name, content);
    json_object_array_add(backup->names, json_object_new_string(name));
}

static bool add_configuration(struct backup *backup, struct fault *fault)
{
    const struct config *config = backup->app->config;
    bool own_pair = config->tls.self_signed;
    const char *const files[][2] = {
        { "config.json", config->path },
        { own_pair ? "data/cert.pem" : "tls/cert.pem", config->tls.cert },
        { own_pair ? "data/key.pem" : "tls/key.pem", config->tls.key },
        { "tls/client-ca.pem", config->tls.client_ca },
        { "tls/client-crl.pem", config->tls.client_crl },
    };
    /* A broker that runs on variables alone must not come back with the default password. */
    if (!file_exists(config->path)) {
        struct buf stand_in = { 0 };
        buf_append(&stand_in, BYTES("{\"auth\": {\"requirePassword\": true}}\n"));
        add_bytes(backup, "config.json", &stand_in);
    }
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        if (!*files[i][1] || !file_exists(files[i][1]))
            continue;
        struct buf content = { 0 };
        if (!file_read(files[i][1], MAX_SMALL_FILE, &content, fault)) {
            buf_deinit(&content);
            return false;
        }
        add_bytes(backup, files[i][0], &content);
    }
    return true;
}

/* It comes last, so an archive that has it is whole. */
static void add_manifest(struct backup *backup, int64_t now_ms)
{
    struct json_object *manifest = json_object_new_object();
    jsonx_set_int(manifest, "version", FORMAT_VERSION);
    jsonx_set_text(manifest, "product", "elxmqttbroker " ELX_VERSION);
    jsonx_set_time(manifest, "createdAt", now_ms);
    jsonx_set(manifest, "files", json_object_get(backup->names));
    struct buf text = { 0 };
    buf_append(&text, jsonx_print_pretty(manifest));
    adm_tar_add_bytes(backup->tar, "manifest.json", &text);
    json_object_put(manifest);
}

static bool add_all(struct backup *backup, int64_t now_ms, struct fault *fault)
{
    /* users.json is taken after broker.db, so it knows the owner of every session there, unless
     * that user has been deleted, which a start sorts out. */
    if (!add_configuration(backup, fault) || !add_database(backup, "broker.db", fault))
        return false;
    struct buf users = { 0 };
    adm_state_copy(backup->app->state, &users);
    add_bytes(backup, "data/users.json", &users);
    if (!add_database(backup, "sinks.db", fault) || !add_database(backup, ADM_DB_FILE, fault))
        return false;
    /* Taken after broker.db, the history has every message that had left its queue there. */
    if (backup->with_history && !add_history(backup, fault))
        return false;
    add_manifest(backup, now_ms);
    return true;
}

static ssize_t read_tar(void *tar, char *out, size_t size)
{
    return adm_tar_read(tar, out, size);
}

static void close_tar(void *tar)
{
    adm_tar_free(tar);
}

static bool backup_get(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct adm_app *app = request->app;
    int64_t now_ms = clock_utc_ms();
    bool with_history;
    if (!adm_query_flag(request, "history", &with_history, fault))
        return false;
    struct adm_tar *tar = adm_tar_new(now_ms / 1000, fault);
    if (!tar)
        return false;
    reply->source = (struct adm_source){ tar, read_tar, close_tar, 0 };

    struct backup backup = { app, tar, json_object_new_array(), with_history };
    uv_mutex_lock(&app->backup_lock);
    bool ok = add_all(&backup, now_ms, fault);
    uv_mutex_unlock(&app->backup_lock);
    json_object_put(backup.names);
    ok = ok && adm_tar_finish(tar, &reply->source.size, fault);

    char now[CLOCK_TEXT_MAX];
    reply->content_type = "application/x-tar";
    reply->file_name = mem_printf("elxmqttbroker-%.10s.tar", clock_format(now_ms, now));
    if (ok)
        adm_audit(request, REASON_BACKUP_TAKEN, "%s", reply->file_name);
    return ok;
}

const struct adm_route adm_backup_routes[] = {
    { "GET", "/api/backup", ADM_ROLE_ADMIN, ADM_BODY_NONE, backup_get },
    { 0 },
};

/* /api/import/users. All that can be refused is, before any password is hashed. The hashing may
 * take hours and holds no lock; the users then change in one transaction. A caller who has gone by
 * then gets no import, as it would never see the generated passwords. */
#include <stdlib.h>

#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/base/preview.h"
#include "adminsrv/api/base/tally.h"
#include "adminsrv/api/transfer/routes.h"
#include "adminsrv/api/transfer/user_rows.h"
#include "adminsrv/base/app.h"
#include "adminsrv/csv/hashing.h"
#include "adminsrv/http/caller.h"
#include "adminsrv/http/error.h"
#include "adminsrv/http/query.h"
#include "adminsrv/http/socket.h"
#include "adminsrv/http/stream.h"
#include "adminsrv/state/transaction.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/platform/os.h"

struct import {
    const struct adm_request *request;
    bool dry_run;
    char digest[DIGEST_SIZE]; /* of the file */
    struct adm_user_file file;
    struct adm_user_rows rows;
    struct adm_hashing hashing;
    struct adm_reply outcome; /* its json is the report */
    struct json_object *mark;
};

static void import_free(void *context)
{
    struct import *import = context;
    adm_user_file_deinit(&import->file);
    buf_deinit(&import->rows.passwords);
    json_object_put(import->outcome.json);
    json_object_put(import->mark);
    free(import);
    os_release_memory();
}

static bool check_preview(struct import *import, const struct adm_change *change,
                          struct fault *fault)
{
    struct json_object *input = json_object_new_array();
    json_object_array_add(input, json_object_new_string(import->digest));
    return adm_preview_check(import->request, &import->outcome, change, input, fault);
}

static bool rehearse(struct adm_change *change, void *context, struct fault *fault)
{
    struct import *import = context;
    bool valid = check_preview(import, change, fault) &&
                 adm_user_rows_check(&import->rows, change->before, fault);
    change->dry_run = true;
    return valid;
}

static bool begin(struct import *import, struct fault *fault)
{
    const struct adm_request *request = import->request;
    import->outcome.json = json_object_new_object();
    import->rows = (struct adm_user_rows){ &import->file, request->app->config->auth.username,
                                           .report = import->outcome.json };
    digest_of(request->file, import->digest);
    if (!adm_query_flag(request, "dryRun", &import->dry_run, fault) ||
        !adm_user_file_read(&import->file, request->file, fault) ||
        !adm_state_change(request->app->state, rehearse, import, fault))
        return false;
    adm_hashing_begin(&import->hashing, &import->file, import->dry_run);
    return true;
}

static bool is_hashing(const struct import *import)
{
    return import->hashing.done < import->hashing.total;
}

static bool hash_some(struct import *import, struct fault *fault)
{
    const struct adm_request *request = import->request;
    adm_hashing_step(&import->hashing);
    if (request->app->draining || request->app->stopping ||
        !adm_socket_wait(request->connection, 1))
        return fault_set(fault, FAULT_UNAVAILABLE, "the broker is stopping; nothing was imported");
    return adm_caller_confirm(request->app, &request->caller, fault);
}

static bool edit(struct adm_change *change, void *context, struct fault *fault)
{
    struct import *import = context;
    change->dry_run = import->dry_run;
    adm_tally_rewind(import->outcome.json, &import->mark);
    import->rows.passwords.len = 0;
    import->rows.generated = 0;
    return check_preview(import, change, fault) &&
           adm_user_rows_apply(&import->rows, change, fault);
}

static bool finish(struct import *import, struct fault *fault)
{
    struct json_object *report = import->outcome.json;
    if (!adm_state_change(import->request->app->state, edit, import, fault))
        return false;
    jsonx_set_bool(report, "dryRun", import->dry_run);
    struct json_object *attributes = jsonx_set(report, "attributes", json_object_new_array());
    for (size_t i = 0; i < import->file.attribute_count; i++)
        json_object_array_add(attributes, json_object_new_string(import->file.attributes[i]));
    jsonx_set_int(report, "generated", (int64_t)import->rows.generated);
    jsonx_set_bytes(report, "passwords", buf_bytes(&import->rows.passwords));
    if (!import->dry_run)
        adm_audit(import->request, REASON_IMPORTED,
                  "%zu users from CSV, with %zu generated passwords", import->file.row_count,
                  import->rows.generated);
    return true;
}

static enum adm_feed_state tell_progress(void *context, struct buf *out)
{
    struct import *import = context;
    struct fault fault;
    bool hashes = is_hashing(import);
    bool worked = hashes ? hash_some(import, &fault) : finish(import, &fault);
    struct json_object *event = json_object_new_object();
    if (!worked) {
        jsonx_set(event, "error", adm_error_to_json(&fault));
        adm_stream_put(out, "error", 0, event);
    } else if (hashes) {
        jsonx_set_int(event, "done", (int64_t)import->hashing.done);
        jsonx_set_int(event, "total", (int64_t)import->hashing.total);
        adm_stream_put(out, "progress", 0, event);
    } else {
        adm_stream_put(out, "done", 0, import->outcome.json);
    }
    json_object_put(event);
    return worked && hashes ? ADM_FEED_MORE : ADM_FEED_ENDED;
}

static bool accepts(const struct adm_request *request, const char *type)
{
    const char *types = adm_header(request, "Accept");
    return types && strstr(types, type);
}

static void reply_with_outcome(struct import *import, struct adm_reply *reply)
{
    if (accepts(import->request, "text/csv") && !import->dry_run) {
        reply->text = bytes_dup(buf_bytes(&import->rows.passwords));
        reply->content_type = "text/csv; charset=utf-8";
        reply->file_name = mem_strdup("passwords.csv");
    } else {
        *reply = import->outcome;
        import->outcome.json = NULL;
    }
}

static bool import_users(struct adm_request *request, struct adm_reply *reply, struct fault *fault)
{
    struct import *import = mem_zalloc(sizeof *import);
    import->request = request;
    bool worked = begin(import, fault);
    if (worked && accepts(request, "text/event-stream"))
        return adm_stream_open(request, (struct adm_feed){ import, tell_progress, import_free },
                               reply, fault);
    while (worked && is_hashing(import))
        worked = hash_some(import, fault);
    worked = worked && finish(import, fault);
    if (worked)
        reply_with_outcome(import, reply);
    import_free(import);
    return worked;
}

const struct adm_route adm_user_import_routes[] = {
    { "POST", "/api/import/users", ADM_ROLE_ADMIN, ADM_BODY_FILE, import_users },
    { 0 },
};

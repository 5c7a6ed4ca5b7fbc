/* adminsrv is the only program that writes users.json, but an operator may put another in its
 * place. A brokerd that restarts then runs that one, so it is followed, and never overwritten.
 * In a cluster it is brokerd that writes, and the file is only ever followed. */
#include "adminsrv/state/file.h"

#include "adminsrv/state/internal.h"
#include "common/platform/file.h"
#include "common/text/log.h"

static int stat_file(const char *path, uv_stat_t *out)
{
    uv_fs_t request;
    int status = uv_fs_stat(NULL, &request, path, NULL);
    *out = status == 0 ? request.statbuf : (uv_stat_t){ 0 };
    uv_fs_req_cleanup(&request);
    return status;
}

static bool same_file(const uv_stat_t *a, const uv_stat_t *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static void set_file(struct adm_state *state, const uv_stat_t *file)
{
    uv_mutex_lock(&state->reading);
    state->file = *file;
    uv_mutex_unlock(&state->reading);
}

static void adopt(struct adm_state *state, struct document *found)
{
    struct document old = state->document;
    if (!state->in_cluster && *old.digest && strcmp(old.digest, found->digest) != 0)
        log_warn("%s was changed from outside, and has been read again", state->path);
    if (found->last_user_id < old.last_user_id)
        found->last_user_id = old.last_user_id;
    /* An ETag of one node must hold on the others, so there the file's key is the one. */
    bool shares_key = state->in_cluster && *found->etag_key;
    found->outdated |= state->in_cluster && !shares_key;
    uv_mutex_lock(&state->key_lock);
    if (shares_key)
        memcpy(state->etag_key, found->etag_key, sizeof state->etag_key);
    else if (*state->etag_key)
        memcpy(found->etag_key, state->etag_key, sizeof state->etag_key);
    uv_mutex_unlock(&state->key_lock);
    uv_mutex_lock(&state->reading);
    state->document = *found;
    uv_mutex_unlock(&state->reading);
    state->outside_changes += !state->in_cluster;
    *found = old;
}

static bool rewrite(struct adm_state *state, struct fault *fault)
{
    struct delta none;
    delta_init(&none);
    return adm_file_write(state, &none, fault);
}

bool adm_file_open(struct adm_state *state, struct fault *fault)
{
    uv_stat_t found;
    bool missing = stat_file(state->path, &found) == UV_ENOENT;
    if (!missing && !adm_file_follow(state, fault))
        return false;
    if (!*state->document.etag_key)
        password_new_token(state->document.etag_key);
    memcpy(state->etag_key, state->document.etag_key, sizeof state->etag_key);

    struct fault failure;
    if (!state->in_cluster && (missing || state->document.outdated) && !rewrite(state, &failure))
        log_warn("users.json will be written with the next change: %s", failure.message);
    return true;
}

bool adm_file_follow(struct adm_state *state, struct fault *fault)
{
    uv_stat_t now;
    int status = stat_file(state->path, &now);
    if (status == UV_ENOENT)
        return state->in_cluster || rewrite(state, fault);
    if (status == 0 && same_file(&now, &state->file))
        return true;

    struct document found;
    document_init(&found);
    bool loaded = document_load(&found, state->path, DOCUMENT_TO_WRITE, fault);
    /* Without a digest it has just gone missing, which the next call sees. */
    if (loaded && *found.digest) {
        adopt(state, &found);
        set_file(state, &now);
    }
    document_deinit(&found);
    return loaded;
}

bool adm_file_has_changed(struct adm_state *state)
{
    uv_stat_t now;
    if (stat_file(state->path, &now) != 0)
        return false;
    uv_mutex_lock(&state->reading);
    bool same = same_file(&now, &state->file);
    uv_mutex_unlock(&state->reading);
    return !same;
}

bool adm_file_write(struct adm_state *state, struct delta *delta, struct fault *fault)
{
    struct buf text = { 0 };
    buf_reserve(&text, state->file.st_size + state->file.st_size / 16);
    delta_print_document(delta, &state->document, &text);
    bool written = text.len <= DOCUMENT_MAX_BYTES
                       ? file_replace(state->path, buf_bytes(&text), fault)
                       : fault_set(fault, FAULT_TOO_LARGE, "users.json would exceed %d bytes",
                                   DOCUMENT_MAX_BYTES);
    if (written) {
        char digest[DIGEST_SIZE];
        digest_of(buf_bytes(&text), digest);
        uv_stat_t file;
        stat_file(state->path, &file);
        uv_mutex_lock(&state->reading);
        state->file = file;
        delta_apply(delta, &state->document);
        memcpy(state->document.digest, digest, sizeof digest);
        uv_mutex_unlock(&state->reading);
    } else if (fault->code == FAULT_NOT_FOUND) {
        fault->code = FAULT_UNAVAILABLE; /* the directory has gone, not what the request named */
    }
    buf_deinit(&text);
    return written;
}

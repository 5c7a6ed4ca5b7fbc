/* A worker parses the new text, compares it with the running document and writes the files. The
 * core applies nothing else until the loop has switched to it, so that happens at the same place
 * of the log on every node. */
#include "brokerd/control/config/follower.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/config/agreed.h"
#include "brokerd/control/config/state.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/text/log.h"

enum { LOOK_EVERY_MS = 1000, RETRY_MS = 1000 };

struct bk_follower {
    struct bk_broker *broker; /* NULL once closed */
    struct bk_state *state;
    const char *data_dir;
    uv_fs_poll_t poll;
    bool polling;
    bool file_touched;
    int64_t retry_ms;

    /* The worker's, while busy. */
    bool busy;
    uv_work_t work;
    struct buf text; /* empty where it only guards the file */
    char digest[DIGEST_SIZE];
    struct bk_difference difference;
    bool done;
    bool refused;
    struct fault fault;
};

/* On a worker. */
static void work(uv_work_t *request)
{
    struct bk_follower *follower = CONTAINER_OF(request, struct bk_follower, work);
    const char *running = bk_state_document(follower->state)->digest;
    struct bytes text = buf_bytes(&follower->text);
    follower->refused = false;
    if (!text.len) {
        follower->done =
            bk_agreed_guard(follower->data_dir, running, &follower->refused, &follower->fault);
        return;
    }
    struct document found;
    document_init(&found);
    follower->done =
        document_parse(&found, text, DOCUMENT_TO_SERVE, &follower->fault) &&
        bk_agreed_replace(follower->data_dir, running, text, &follower->refused, &follower->fault);
    if (follower->done) {
        memcpy(found.digest, follower->digest, DIGEST_SIZE);
        bk_state_compare(follower->state, &found, &follower->difference);
    }
    document_deinit(&found);
}

static void note_failure(struct bk_follower *follower)
{
    struct bk_broker *broker = follower->broker;
    if (!*broker->follow_error)
        log_error("this node cannot follow the cluster's users.json: %s", follower->fault.message);
    bytes_copy_text(broker->follow_error, sizeof broker->follow_error,
                    bytes_str(follower->fault.message));
    follower->retry_ms = clock_monotonic_ms() + RETRY_MS;
}

static void take_outcome(struct bk_follower *follower)
{
    struct bk_broker *broker = follower->broker;
    bk_broker_wake(broker);
    if (follower->refused)
        bk_state_report_refusal(broker);
    if (!follower->text.len) {
        if (!follower->done)
            log_warn("users.json cannot be put back: %s", follower->fault.message);
    } else if (follower->done) {
        *broker->follow_error = 0;
        bk_state_follow(follower->state, &follower->difference);
    } else {
        note_failure(follower);
    }
}

static void release_if_idle(struct bk_follower *follower)
{
    if (follower->busy || follower->polling)
        return;
    bk_state_unref(follower->state);
    free(follower);
}

static void worked(uv_work_t *request, int status);

static void start(struct bk_follower *follower)
{
    follower->busy = true;
    follower->file_touched = false;
    uv_queue_work(follower->broker->loop, &follower->work, work, worked);
}

static void worked(uv_work_t *request, int status)
{
    (void)status; /* the work is never cancelled */
    struct bk_follower *follower = CONTAINER_OF(request, struct bk_follower, work);
    if (follower->broker)
        take_outcome(follower);
    delta_deinit(&follower->difference.delta);
    buf_deinit(&follower->text);
    follower->busy = false;
    if (!follower->broker)
        release_if_idle(follower);
    else if (follower->file_touched)
        start(follower);
}

bool bk_follower_configure(struct bk_follower *follower, const char *digest, struct bytes text)
{
    if (strcmp(digest, bk_state_document(follower->state)->digest) == 0)
        return true;
    if (!follower->busy && clock_monotonic_ms() >= follower->retry_ms) {
        buf_append(&follower->text, text);
        bytes_copy_text(follower->digest, DIGEST_SIZE, bytes_str(digest));
        start(follower);
    }
    return false;
}

static void on_touched(uv_fs_poll_t *poll, int status, const uv_stat_t *before,
                       const uv_stat_t *now)
{
    (void)status, (void)before, (void)now;
    struct bk_follower *follower = poll->data;
    follower->file_touched = true;
    if (!follower->busy)
        start(follower);
}

struct bk_follower *bk_follower_open(struct bk_broker *broker)
{
    struct bk_follower *follower = mem_zalloc(sizeof *follower);
    follower->broker = broker;
    follower->state = bk_state_ref(broker->state);
    follower->data_dir = broker->config->data_dir;
    delta_init(&follower->difference.delta);
    char *path = document_path(follower->data_dir);
    uv_fs_poll_init(broker->loop, &follower->poll);
    follower->poll.data = follower;
    follower->polling = true;
    uv_fs_poll_start(&follower->poll, on_touched, path, LOOK_EVERY_MS);
    free(path);
    return follower;
}

static void on_poll_closed(uv_handle_t *poll)
{
    struct bk_follower *follower = poll->data;
    follower->polling = false;
    release_if_idle(follower);
}

void bk_follower_close(struct bk_follower *follower)
{
    if (!follower)
        return;
    follower->broker = NULL;
    uv_close((uv_handle_t *)&follower->poll, on_poll_closed);
}

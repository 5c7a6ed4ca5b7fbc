/* A source is tested in a second, short-lived authenticator. So the trial runs the very code that
 * real logins would, and touches neither the connections nor the caches of the source in use. */
#include "brokerd/auth/trial.h"

#include <stdlib.h>

#include "brokerd/auth/attempt.h"
#include "brokerd/auth/state.h"

enum { MAX_TRIALS = 16 };

struct trial {
    struct list_node node;
    struct bk_auth *parent;
    struct bk_auth *candidate;
    const struct bk_login *login;
    void *ticket;
    char *doubt;
    bk_auth_tested_fn *done;
    void *waiter;
};

static void finish(struct trial *trial, const char *failure, const struct bk_login_result *result)
{
    list_remove(&trial->parent->trials, &trial->node);
    /* Only a web service leaves doubts. */
    bool proven =
        result && result->refusal == REASON_NONE && result->identity.source == BK_SOURCE_HTTP;
    trial->done(trial->waiter, failure, proven ? NULL : trial->doubt, result);
    bk_auth_close(trial->candidate);
    free(trial->doubt);
    free(trial);
}

static void begin(struct trial *trial, const struct bk_login *login, bk_login_done_fn *done)
{
    /* Without a ticket, done has run and may have freed the trial. */
    void *ticket = bk_attempt_begin(trial->candidate, login, done, trial);
    if (ticket)
        trial->ticket = ticket;
}

static void on_logged_in(void *waiter, const struct bk_login_result *result)
{
    finish(waiter, NULL, result);
}

/* The detail of a time-out may be no more than the name of the source. */
static char *describe_failure(const struct bk_login_result *result)
{
    const char *meaning = reason_meaning(result->refusal);
    if (result->detail && !strchr(result->detail, ' '))
        return mem_printf("%s: %s", result->detail, meaning);
    return mem_strdup(result->detail ? result->detail : meaning);
}

static void on_probed(void *waiter, const struct bk_login_result *result)
{
    struct trial *trial = waiter;
    if (result->refusal == REASON_NONE && result->detail)
        trial->doubt = mem_strdup(result->detail);
    if (result->refusal != REASON_NONE) {
        char *failure = describe_failure(result);
        finish(trial, failure, NULL);
        free(failure);
    } else if (trial->login) {
        begin(trial, trial->login, on_logged_in);
    } else {
        finish(trial, NULL, NULL);
    }
}

void bk_auth_test(struct bk_auth *auth, const struct auth_config *config,
                  const struct bk_login *trial_login, bk_auth_tested_fn *done, void *waiter)
{
    size_t running = 0;
    LIST_EACH (node, &auth->trials)
        running++;
    if (running >= MAX_TRIALS) {
        done(waiter, "too many tests are running", NULL, NULL);
        return;
    }

    struct bk_auth *candidate = bk_auth_open(auth->loop);
    bk_auth_set_users(candidate, auth->users);
    bk_auth_set_deleted_users(candidate, auth->deleted_users);
    bk_auth_set_bans(candidate, auth->bans);
    bk_auth_set_settings(candidate, &auth->settings);
    bk_auth_set_source(candidate, config);

    struct trial *trial = mem_alloc(sizeof *trial);
    *trial = (struct trial){
        .parent = auth, .candidate = candidate, .login = trial_login, .done = done, .waiter = waiter
    };
    list_append(&auth->trials, &trial->node);
    begin(trial, NULL, on_probed);
}

void bk_trials_end(struct bk_auth *auth)
{
    LIST_EACH (node, &auth->trials) {
        struct trial *trial = CONTAINER_OF(node, struct trial, node);
        bk_attempt_cancel(trial->candidate, trial->ticket);
        finish(trial, "the broker is stopping", NULL);
    }
}

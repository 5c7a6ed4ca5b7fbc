/* The files are polled, which also works on mounts that send no notice of a change. In a cluster
 * one node applies its own, at once when that falls to it. */
#include "adminsrv/provision/provision.h"

#include <stdlib.h>

#include "adminsrv/account/account.h"
#include "adminsrv/base/ticker.h"
#include "adminsrv/db/raise.h"
#include "adminsrv/monitor/problems.h"
#include "adminsrv/provision/apply.h"
#include "adminsrv/provision/conflicts.h"
#include "adminsrv/provision/hashes.h"
#include "adminsrv/provision/seals.h"
#include "adminsrv/provision/source.h"
#include "adminsrv/state/entries.h"
#include "adminsrv/state/members.h"
#include "adminsrv/state/transaction.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/config/config.h"
#include "common/platform/os.h"

/* A failure may lie outside the files, as with a full disk, so it is tried again. */
enum { LOOK_EVERY_MS = 500, RETRY_MS = 10000 };

struct adm_provision {
    struct adm_app *app;
    struct adm_ticker *ticker;
    struct adm_hashes hashes;
    struct text_list secret_files;
    uint64_t seen; /* the stamp at the last look */
    uint64_t tried;
    unsigned outside_changes;
    bool administering; /* it has tried since that fell to this node */
    bool started;       /* and since the start */
    int64_t retry_ms;   /* 0 unless the last try failed */
    struct fault failure;
};

struct attempt {
    const struct config *config;
    struct adm_declaration declaration;
    struct adm_outcome outcome;
};

static void attempt_deinit(struct attempt *attempt)
{
    adm_outcome_deinit(&attempt->outcome);
    adm_declaration_deinit(&attempt->declaration);
}

static bool edit(struct adm_change *change, void *context, struct fault *fault)
{
    struct attempt *attempt = context;
    adm_outcome_deinit(&attempt->outcome);
    attempt->outcome = (struct adm_outcome){ 0 };
    return adm_apply_declaration(change, &attempt->declaration, &attempt->outcome, fault) &&
           adm_conflicts_check(&attempt->declaration, change, attempt->config, fault);
}

/* Switching disconnects every client, so the source has to pass its test first, as in the API. */
static bool check_login_source(struct adm_state *state, const struct adm_declaration *declaration,
                               struct fault *fault)
{
    const struct adm_entry *entry = adm_declaration_find(declaration, SECTION_AUTH, ADM_WHOLE);
    if (!entry || !adm_state_broker_up(state))
        return true;
    const struct auth_section *given = section_read(SECTION_AUTH, entry->value, "", fault);
    const struct auth_section *in_use = adm_state_section(state, SECTION_AUTH);
    bool ok = given && (auth_config_equal(given->config, in_use->config) ||
                        adm_state_check_source(state, given, fault));
    model_unref(in_use);
    model_unref(given);
    return ok || fault_within(fault, ": ") || adm_declaration_blame(declaration, entry, fault);
}

static bool apply(struct adm_provision *provision, struct attempt *attempt, struct fault *fault)
{
    struct adm_app *app = provision->app;
    const char *source = app->config->provision;
    if (!adm_hashes_fill(&provision->hashes, &attempt->declaration, app))
        return fault_set(fault, FAULT_UNAVAILABLE, "adminsrv is stopping");
    if (!adm_state_change(app->state, edit, attempt, fault))
        return bytes_starts_with(bytes_str(fault->message), bytes_str(source))
                   ? false
                   : fault_within(fault, "%s: ", source);
    adm_account_prune_logins(app->account);
    adm_seals_renew(app->config->data_dir, &provision->hashes.plains);
    return true;
}

/* fault is NULL after a success. */
static void report(struct adm_provision *provision, struct attempt *attempt,
                   const struct fault *fault)
{
    struct adm_app *app = provision->app;
    int64_t now_ms = clock_monotonic_ms();
    struct buf changes = { 0 };
    adm_outcome_describe(&attempt->outcome, &changes);
    if (fault) {
        if (!provision->retry_ms || strcmp(fault->message, provision->failure.message) != 0)
            adm_events_raise(app->events, EVENT_SYSTEM, REASON_PROVISION_FAILED, "%s",
                             fault->message);
        adm_problems_report(
            app->problems, adm_problem_make(ADM_PROBLEM_PROVISION_FAILED, "", "%s", fault->message),
            now_ms);
        provision->failure = *fault;
    } else {
        if (changes.len || provision->retry_ms)
            adm_events_raise(app->events, EVENT_SYSTEM, REASON_PROVISION_APPLIED, "%s",
                             changes.len ? (const char *)changes.ptr : "nothing had to change");
        adm_problems_resolve(app->problems, ADM_PROBLEM_PROVISION_FAILED, "", now_ms);
    }
    provision->retry_ms = fault ? now_ms + RETRY_MS : 0;
    buf_deinit(&changes);
}

static uint64_t stamp(const struct adm_provision *provision)
{
    return adm_source_stamp(provision->app->config->provision, &provision->secret_files);
}

/* The secrets' files join the stamp. That causes one more try, which also catches a secret that
 * changed while it was read. */
static void watch_secrets(struct adm_provision *provision, struct attempt *attempt)
{
    text_list_deinit(&provision->secret_files);
    provision->secret_files = attempt->declaration.references.files;
    attempt->declaration.references.files = (struct text_list){ 0 };
}

static bool release_all(struct adm_change *change, void *context, struct fault *fault)
{
    (void)context;
    return adm_change_set(change, SECTION_PROVISIONED, NULL, "", fault);
}

/* What was provisioned stays as it is, and can be changed again. */
static void turn_off(struct adm_app *app)
{
    const struct schema_list *record = adm_state_section(app->state, SECTION_PROVISIONED);
    struct fault fault;
    if (record->count && !adm_state_change(app->state, release_all, NULL, &fault))
        log_warn("what was provisioned stays locked until the next start: %s", fault.message);
    if (record->count)
        adm_seals_renew(app->config->data_dir, &(struct buf){ 0 });
    model_unref(record);
    adm_problems_resolve(app->problems, ADM_PROBLEM_PROVISION_FAILED, "", clock_monotonic_ms());
}

/* Another node may store other hashes, and the verdict on the files is now its own. */
static void stand_by(struct adm_provision *provision)
{
    provision->administering = false;
    provision->retry_ms = 0;
    adm_hashes_deinit(&provision->hashes);
    adm_problems_withdraw(provision->app->problems, ADM_PROBLEM_PROVISION_FAILED, NULL,
                          clock_monotonic_ms());
}

static void look_without_files(void *context)
{
    struct adm_provision *provision = context;
    bool administers = adm_state_administers(provision->app->state);
    if (administers && !provision->administering)
        turn_off(provision->app);
    provision->administering = administers;
}

/* Files are taken only after they have stood still for a whole look, and while they were read: a
 * folder that is halfway through an update would disable users. */
static void look(void *context)
{
    struct adm_provision *provision = context;
    struct adm_app *app = provision->app;
    uint64_t earlier = provision->seen;
    provision->seen = stamp(provision);
    unsigned outside_changes = adm_state_outside_changes(app->state);
    if (!adm_state_administers(app->state)) {
        stand_by(provision);
        return;
    }
    bool due = !provision->administering || provision->seen != provision->tried ||
               outside_changes != provision->outside_changes ||
               (provision->retry_ms && clock_monotonic_ms() >= provision->retry_ms);
    if (!due || provision->seen != earlier)
        return;

    struct fault fault;
    struct attempt attempt = { .config = app->config };
    bool ok = adm_declaration_read(&attempt.declaration, app->config->provision, &fault);
    if (stamp(provision) == provision->seen) {
        provision->tried = provision->seen;
        provision->outside_changes = outside_changes;
        watch_secrets(provision, &attempt);
        ok =
            ok &&
            (!provision->started || check_login_source(app->state, &attempt.declaration, &fault)) &&
            apply(provision, &attempt, &fault);
        provision->administering = provision->started = true;
        if (ok || !app->stopping)
            report(provision, &attempt, ok ? NULL : &fault);
    }
    attempt_deinit(&attempt);
    os_release_memory();
}

bool adm_provision_start(struct adm_app *app, struct adm_provision **out, struct fault *fault)
{
    *out = NULL;
    bool alone = !config_in_cluster(app->config);
    if (!*app->config->provision && alone) {
        turn_off(app);
        return true;
    }
    struct adm_provision *provision = mem_zalloc(sizeof *provision);
    provision->app = app;
    if (!*app->config->provision) {
        provision->ticker = adm_ticker_start(LOOK_EVERY_MS, look_without_files, provision);
        *out = provision;
        return true;
    }
    provision->outside_changes = adm_state_outside_changes(app->state);
    provision->tried = stamp(provision);
    provision->administering = provision->started = alone;

    /* A login source is not tested the first time: its server may be starting too. */
    struct attempt attempt = { .config = app->config };
    bool ok = adm_declaration_read(&attempt.declaration, app->config->provision, fault) &&
              (!alone || apply(provision, &attempt, fault));
    if (attempt.declaration.references.unset) {
        adm_provision_stop(provision);
    } else {
        watch_secrets(provision, &attempt);
        if (alone)
            report(provision, &attempt, ok ? NULL : fault);
        provision->ticker = adm_ticker_start(LOOK_EVERY_MS, look, provision);
        *out = provision;
    }
    attempt_deinit(&attempt);
    return *out;
}

void adm_provision_stop(struct adm_provision *provision)
{
    if (!provision)
        return;
    if (provision->ticker)
        adm_ticker_stop(provision->ticker);
    adm_hashes_deinit(&provision->hashes);
    text_list_deinit(&provision->secret_files);
    free(provision);
}

bool adm_provision_check(const struct config *config, struct fault *fault)
{
    if (!*config->provision)
        return true;
    struct attempt attempt = { .config = config };
    struct document document;
    document_init(&document);
    struct adm_change change = { .before = &document };
    delta_init(&change.delta);
    char *path = document_path(config->data_dir);
    bool ok = adm_declaration_read(&attempt.declaration, config->provision, fault) &&
              document_load(&document, path, DOCUMENT_TO_SERVE, fault) &&
              edit(&change, &attempt, fault) && adm_members_check(&change, fault);
    free(path);
    delta_deinit(&change.delta);
    document_deinit(&document);
    attempt_deinit(&attempt);
    return ok;
}

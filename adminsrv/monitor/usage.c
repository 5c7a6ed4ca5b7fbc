#include "adminsrv/monitor/usage.h"

#include <inttypes.h>
#include <stdlib.h>

#include "adminsrv/base/app.h"
#include "adminsrv/monitor/problems.h"
#include "adminsrv/state/state.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "proto-ipc/reasons/reason.h"

enum {
    TIMEOUT_MS = 2000,
    /* An owner is refused at 87%, and a warning must leave time to act. */
    FILLING_PERCENT = 75,
    SUBJECT_KEPT_MS = 10 * 60 * 1000,
};

/* The totals at which something is refused or ended. */
static const struct {
    const char *name;
    const char *what;
    const char *limit;
} watched[] = {
    { "offlineSessions", "Offline sessions are", "maxOfflineSessions" },
    { "retainedBytes", "Retained messages are", "maxRetainedBytes" },
    { "retainedMemoryBytes", "Retained messages are", "their share of maxMemoryBytes" },
    { "delayedBytes", "Delayed messages are", "maxTotalQueuedBytes" },
    { "delayedMemoryBytes", "Delayed messages are", "their share of maxMemoryBytes" },
    { "delayedMessages", "Delayed messages are", "maxDelayedMessages" },
    { "sessionBytes", "Sessions and subscriptions are", "their share of maxMemoryBytes" },
};

struct json_object *adm_usage_fetch(struct adm_app *app)
{
    struct fault ignored; /* the monitor notices when brokerd is down */
    return adm_state_broker_up(app->state)
               ? adm_state_call(app->state, "usage", NULL, TIMEOUT_MS, &ignored)
               : NULL;
}

static const char *text_of(struct json_object *item, const char *key)
{
    return json_object_get_string(jsonx_get(item, key));
}

static int64_t number_of(struct json_object *item, const char *key)
{
    return json_object_get_int64(jsonx_get(item, key));
}

char *adm_usage_name(struct json_object *item)
{
    const char *kind = text_of(item, "kind");
    bool plain = strcmp(kind, "client") == 0 || strcmp(kind, "group") == 0;
    return mem_printf("%s%s%s", plain ? "" : kind, plain ? "" : ":", text_of(item, "name"));
}

static int percent_of(struct json_object *usage, const char *name)
{
    struct json_object *totals = jsonx_get(usage, "totals");
    for (size_t i = 0; i < json_object_array_length(totals); i++) {
        struct json_object *total = json_object_array_get_idx(totals, i);
        if (strcmp(text_of(total, "name"), name) == 0 && number_of(total, "limit"))
            return (int)(100.0 * (double)number_of(total, "used") /
                         (double)number_of(total, "limit"));
    }
    return 0;
}

static bool is_listed(struct json_object *queues, const char *name)
{
    bool listed = false;
    for (size_t i = 0; !listed && i < json_object_array_length(queues); i++) {
        char *other = adm_usage_name(json_object_array_get_idx(queues, i));
        listed = strcmp(other, name) == 0;
        free(other);
    }
    return listed;
}

/* Like queues take turns at being first, and a problem is mailed only if its subject lasts. So the
 * subject stays with one of them for a while; the message always names the present one. */
static const char *subject_of(struct adm_usage_subject *subject, const char *name,
                              struct json_object *queues, int64_t now_ms)
{
    if (subject->name[0] && is_listed(queues, subject->name))
        subject->seen_ms = now_ms;
    if (!subject->name[0] || now_ms - subject->seen_ms > SUBJECT_KEPT_MS) {
        bytes_copy_text(subject->name, sizeof subject->name, bytes_str(name));
        subject->seen_ms = now_ms;
    }
    return subject->name;
}

static void check_all_queues(struct adm_usage_subject *subject, struct adm_app *app,
                             struct json_object *usage, int64_t now_ms)
{
    struct json_object *first = jsonx_get(usage, "firstToLose");
    int percent = percent_of(usage, "queuedBytes");
    if (!first || percent < FILLING_PERCENT) {
        subject->name[0] = '\0';
        return;
    }
    char *name = adm_usage_name(first);
    const struct adm_problem_values values = { .name = name,
                                               .reason = reason_name(REASON_TOTAL_QUEUE_FULL),
                                               .count = number_of(first, "messages"),
                                               .percent = percent };
    adm_problems_report_values(
        app->problems,
        adm_problem_make(ADM_PROBLEM_QUEUE_FILLING,
                         subject_of(subject, name, jsonx_get(usage, "backlogs"), now_ms),
                         "All queues together are at %d%% of their limit. "
                         "\"%s\", with %" PRId64 " waiting, will be the first to lose messages.",
                         percent, name, values.count),
        &values, now_ms);
    free(name);
}

static void check_fullest(struct adm_usage_subject *subject, struct adm_app *app,
                          struct json_object *usage, int64_t now_ms)
{
    struct json_object *fullest = jsonx_get(usage, "fullest");
    size_t count = json_object_array_length(fullest);
    while (count && number_of(json_object_array_get_idx(fullest, count - 1), "percentFull") <
                        FILLING_PERCENT)
        json_object_array_del_idx(fullest, --count, 1);
    if (!count) {
        subject->name[0] = '\0';
        return;
    }
    struct json_object *queue = json_object_array_get_idx(fullest, 0);
    char *name = adm_usage_name(queue);
    const struct adm_problem_values values = { .name = name,
                                               .reason = reason_name(REASON_QUEUE_FULL),
                                               .count = number_of(queue, "messages"),
                                               .percent = number_of(queue, "percentFull"),
                                               .others = count > 1 };
    adm_problems_report_values(
        app->problems,
        adm_problem_make(
            ADM_PROBLEM_QUEUE_FILLING, subject_of(subject, name, fullest, now_ms),
            "The queue of \"%s\" is at %" PRId64 "%% of its limit, with %" PRId64 " waiting.%s",
            name, values.percent, values.count, values.others ? " Others are filling too." : ""),
        &values, now_ms);
    free(name);
}

static void check_totals(struct adm_app *app, struct json_object *usage, int64_t now_ms)
{
    for (size_t i = 0; i < ARRAY_LEN(watched); i++) {
        int percent = percent_of(usage, watched[i].name);
        if (percent >= FILLING_PERCENT)
            adm_problems_report_values(app->problems,
                                       adm_problem_make(ADM_PROBLEM_TOTAL_FILLING, watched[i].name,
                                                        "%s at %d%% of %s.", watched[i].what,
                                                        percent, watched[i].limit),
                                       &(struct adm_problem_values){ .percent = percent }, now_ms);
    }
    adm_problems_resolve(app->problems, ADM_PROBLEM_TOTAL_FILLING, NULL, now_ms);
}

static const char *meaning_of(const char *name)
{
    for (enum reason reason = REASON_NONE; reason < REASON_COUNT; reason++) {
        if (strcmp(reason_name(reason), name) == 0)
            return reason_meaning(reason);
    }
    return name;
}

static void report_loss(struct adm_app *app, struct json_object *loss, int64_t now_ms)
{
    char *name = adm_usage_name(loss);
    const struct adm_problem_values values = { .name = name,
                                               .reason = text_of(loss, "reason"),
                                               .time = text_of(loss, "lastAt"),
                                               .count = number_of(loss, "messages") };
    char last[CLOCK_TEXT_MAX];
    adm_problems_report_values(
        app->problems,
        adm_problem_make(ADM_PROBLEM_MESSAGES_LOST, name,
                         "\"%s\" has lost %" PRId64 " acknowledged message%s, the last at %s: %s.",
                         name, values.count, values.count == 1 ? "" : "s",
                         values.time ? adm_problem_time(values.time, last) : "an unknown time",
                         meaning_of(values.reason)),
        &values, now_ms);
    free(name);
}

static void check_losses(struct adm_app *app, struct json_object *usage, int64_t now_ms)
{
    struct json_object *losses = jsonx_get(usage, "losses");
    for (size_t i = 0; i < json_object_array_length(losses); i++)
        report_loss(app, json_object_array_get_idx(losses, i), now_ms);
    adm_problems_resolve(app->problems, ADM_PROBLEM_MESSAGES_LOST, NULL, now_ms);
}

void adm_usage_check(struct adm_usage_checks *checks, struct adm_app *app, int64_t now_ms)
{
    struct json_object *usage = adm_usage_fetch(app);
    if (!usage)
        return;
    check_all_queues(&checks->all_queues, app, usage, now_ms);
    check_fullest(&checks->one_queue, app, usage, now_ms);
    adm_problems_resolve(app->problems, ADM_PROBLEM_QUEUE_FILLING, NULL, now_ms);
    check_totals(app, usage, now_ms);
    check_losses(app, usage, now_ms);
    json_object_put(usage);
}

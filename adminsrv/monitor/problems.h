/* What needs attention now, and what has been mailed about it. A problem is named by its kind and
 * subject. It is due for an alert once it has lasted for the delay, and for an all-clear once it
 * has been gone as long, so a fault that flaps is one outage. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/clock.h"

struct json_object;
struct adm_problems;

/* Constant, public name, severity, and the words for a mail's subject. */
#define ADM_PROBLEM_KINDS(X)                                                                  \
    X(ADM_PROBLEM_BROKER_DOWN, "broker_down", "error", "broker down")                         \
    X(ADM_PROBLEM_STORE_FAILING, "store_failing", "error", "store failing")                   \
    X(ADM_PROBLEM_STORE_CORRUPT, "store_corrupt", "error", "corrupt database set aside")      \
    X(ADM_PROBLEM_NODE_UNAVAILABLE, "node_unavailable", "error", "node cannot serve")         \
    X(ADM_PROBLEM_NODE_MISSING, "node_missing", "error", "node missing")                      \
    X(ADM_PROBLEM_NODE_LAGGING, "node_lagging", "warning", "node lagging")                    \
    X(ADM_PROBLEM_NATS_DEGRADED, "nats_degraded", "warning", "NATS server missing")           \
    X(ADM_PROBLEM_NATS_UNSYNCED, "nats_unsynced", "warning", "NATS may not sync")             \
    X(ADM_PROBLEM_MESSAGES_LOST, "messages_lost", "error", "messages lost")                   \
    X(ADM_PROBLEM_QUEUE_FILLING, "queue_filling", "warning", "queue filling")                 \
    X(ADM_PROBLEM_TOTAL_FILLING, "total_filling", "warning", "limit nearly reached")          \
    X(ADM_PROBLEM_PROVISION_FAILED, "provision_failed", "error", "provision file refused")    \
    X(ADM_PROBLEM_BRIDGE_DOWN, "bridge_down", "warning", "bridge down")                       \
    X(ADM_PROBLEM_BRIDGE_LOOP, "bridge_loop", "warning", "bridges form a loop")               \
    X(ADM_PROBLEM_SINK_DOWN, "sink_down", "warning", "sink failing")                          \
    X(ADM_PROBLEM_SINK_SET_ASIDE, "sink_set_aside", "warning", "sink has set messages aside") \
    X(ADM_PROBLEM_CERTIFICATE, "certificate_expiry", "warning", "certificate near expiry")    \
    X(ADM_PROBLEM_REFUSED_LOGINS, "refused_logins", "warning", "many refused logins")         \
    X(ADM_PROBLEM_DEFAULT_PASSWORD, "default_password", "warning", "default password in use") \
    X(ADM_PROBLEM_DISK_LOW, "disk_low", "warning", "disk nearly full")                        \
    X(ADM_PROBLEM_MAIL_FAILING, "mail_failing", "warning", "mail failing")

enum adm_problem_kind {
#define X(constant, name, severity, title) constant,
    ADM_PROBLEM_KINDS(X)
#undef X
        ADM_PROBLEM_KIND_COUNT,
};

struct adm_problem {
    enum adm_problem_kind kind;
    char subject[272]; /* the bridge, sink or file concerned, or "" */
    char message[512];
    int64_t since_utc_ms;
    int64_t since_ms; /* the same moment, by the monotonic clock */
    bool restored;    /* it began in an earlier run */
    bool withdrawn;   /* it was not mended, but is no longer watched */
};

/* What a message is made of, so that the dashboard can say it in its own language. Borrowed. */
struct adm_problem_values {
    const char *name;   /* of the queue; NULL, like the next two, where there is none */
    const char *reason; /* why messages were lost, or will be */
    const char *time;   /* RFC 3339 */
    int64_t count;
    int64_t percent;
    bool others; /* it is the worst of several */
};

const char *adm_problem_name(enum adm_problem_kind kind);
const char *adm_problem_title(enum adm_problem_kind kind);
struct adm_problem adm_problem_make(enum adm_problem_kind kind, const char *subject,
                                    const char *format, ...) __attribute__((format(printf, 3, 4)));
/* An RFC 3339 time in UTC as a message gives it: "2025-03-01 06:36:43 UTC". Returns out. */
const char *adm_problem_time(const char *time, char out[CLOCK_TEXT_MAX]);

struct adm_problems *adm_problems_new(void);
void adm_problems_free(struct adm_problems *problems);

/* now_ms is monotonic throughout. */

/* Says that the problem is present. One that was already keeps the time at which it began. */
void adm_problems_report(struct adm_problems *problems, struct adm_problem problem, int64_t now_ms);
void adm_problems_report_values(struct adm_problems *problems, struct adm_problem problem,
                                const struct adm_problem_values *values, int64_t now_ms);
/* Says that it is not. Without a subject, that goes for all of the kind last reported before now.
 */
void adm_problems_resolve(struct adm_problems *problems, enum adm_problem_kind kind,
                          const char *subject, int64_t now_ms);
/* Ends, with no all-clear, those of a kind whose subject is not a key of the object `watched`. */
void adm_problems_withdraw(struct adm_problems *problems, enum adm_problem_kind kind,
                           struct json_object *watched, int64_t now_ms);
/* Ends those of a kind that began before then. */
void adm_problems_expire(struct adm_problems *problems, enum adm_problem_kind kind,
                         int64_t before_ms, int64_t now_ms);
/* The clock has been set: moves the dates that it gave in this run. */
void adm_problems_redate(struct adm_problems *problems);
/* Those present, as `attention` in the stats. The caller owns the result. */
struct json_object *adm_problems_to_json(struct adm_problems *problems);

/* Copies out up to max problems that are due for an alert, or with `cleared` for an all-clear.
 * kinds has a bit for each kind that is wanted. */
size_t adm_problems_due(struct adm_problems *problems, bool cleared, unsigned kinds,
                        int64_t delay_ms, int64_t now_ms, struct adm_problem *out, size_t max);
/* Copies out one that was withdrawn after its alert. Record it as cleared, without a mail. */
bool adm_problems_find_withdrawn(struct adm_problems *problems, struct adm_problem *out);
/* Records that the alert, or with `cleared` the all-clear, has gone out. */
void adm_problems_mailed(struct adm_problems *problems, const struct adm_problem *problem,
                         bool cleared);

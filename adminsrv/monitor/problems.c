#include "adminsrv/monitor/problems.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "common/containers/list.h"
#include "common/text/jsonx.h"

static const struct {
    const char *name;
    const char *severity;
    const char *title;
} kinds_table[] = {
#define X(constant, name, severity, title) { name, severity, title },
    ADM_PROBLEM_KINDS(X)
#undef X
};

/* Kept while the problem lasts, and until its all-clear has been mailed. */
struct entry {
    struct list_node in_list;
    struct adm_problem problem;
    struct json_object *values; /* or NULL */
    bool present;
    bool alerted;
    int64_t changed_ms; /* when present last did */
    int64_t reported_ms;
};

struct adm_problems {
    uv_mutex_t lock;
    struct list entries;
};

const char *adm_problem_name(enum adm_problem_kind kind)
{
    return kinds_table[kind].name;
}

const char *adm_problem_title(enum adm_problem_kind kind)
{
    return kinds_table[kind].title;
}

struct adm_problem adm_problem_make(enum adm_problem_kind kind, const char *subject,
                                    const char *format, ...)
{
    struct adm_problem problem = { .kind = kind,
                                   .since_utc_ms = clock_utc_ms(),
                                   .since_ms = clock_monotonic_ms() };
    char raw[2 * sizeof problem.message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    bytes_copy_text(problem.message, sizeof problem.message, bytes_str(raw));
    bytes_copy_text(problem.subject, sizeof problem.subject, bytes_str(subject));
    return problem;
}

const char *adm_problem_time(const char *time, char out[CLOCK_TEXT_MAX])
{
    const char *of_day = strchr(time, 'T');
    (void)snprintf(out, CLOCK_TEXT_MAX, "%.10s %.8s UTC", time, of_day ? of_day + 1 : "");
    return out;
}

struct adm_problems *adm_problems_new(void)
{
    struct adm_problems *problems = mem_zalloc(sizeof *problems);
    uv_mutex_init(&problems->lock);
    return problems;
}

static struct entry *entry_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct entry, in_list);
}

static void entry_free(struct entry *entry)
{
    json_object_put(entry->values);
    free(entry);
}

void adm_problems_free(struct adm_problems *problems)
{
    LIST_EACH (node, &problems->entries)
        entry_free(entry_of(node));
    uv_mutex_destroy(&problems->lock);
    free(problems);
}

static struct entry *find_or_add(struct adm_problems *problems, const struct adm_problem *problem)
{
    LIST_EACH (node, &problems->entries) {
        const struct adm_problem *known = &entry_of(node)->problem;
        if (known->kind == problem->kind && strcmp(known->subject, problem->subject) == 0)
            return entry_of(node);
    }
    struct entry *entry = mem_zalloc(sizeof *entry);
    entry->problem = *problem;
    list_append(&problems->entries, &entry->in_list);
    return entry;
}

static void drop_if_done(struct adm_problems *problems, struct entry *entry)
{
    if (entry->present || entry->alerted)
        return;
    list_remove(&problems->entries, &entry->in_list);
    entry_free(entry);
}

static void set_present(struct entry *entry, bool present, int64_t now_ms)
{
    if (entry->present != present)
        entry->changed_ms = now_ms;
    entry->present = present;
}

static struct json_object *values_to_json(const struct adm_problem_values *values)
{
    struct json_object *json = json_object_new_object();
    jsonx_set_text(json, "name", values->name);
    jsonx_set_text(json, "reason", values->reason);
    jsonx_set_text(json, "time", values->time);
    jsonx_set_int(json, "count", values->count);
    jsonx_set_int(json, "percent", values->percent);
    jsonx_set_bool(json, "others", values->others);
    return json;
}

void adm_problems_report(struct adm_problems *problems, struct adm_problem problem, int64_t now_ms)
{
    adm_problems_report_values(problems, problem, NULL, now_ms);
}

void adm_problems_report_values(struct adm_problems *problems, struct adm_problem problem,
                                const struct adm_problem_values *values, int64_t now_ms)
{
    uv_mutex_lock(&problems->lock);
    struct entry *entry = find_or_add(problems, &problem);
    memcpy(entry->problem.message, problem.message, sizeof problem.message);
    json_object_put(entry->values);
    entry->values = values ? values_to_json(values) : NULL;
    entry->problem.withdrawn = false;
    entry->reported_ms = now_ms;
    set_present(entry, true, now_ms);
    uv_mutex_unlock(&problems->lock);
}

void adm_problems_resolve(struct adm_problems *problems, enum adm_problem_kind kind,
                          const char *subject, int64_t now_ms)
{
    uv_mutex_lock(&problems->lock);
    LIST_EACH (node, &problems->entries) {
        struct entry *entry = entry_of(node);
        if (entry->problem.kind == kind && (subject ? strcmp(entry->problem.subject, subject) == 0
                                                    : entry->reported_ms < now_ms)) {
            set_present(entry, false, now_ms);
            drop_if_done(problems, entry);
        }
    }
    uv_mutex_unlock(&problems->lock);
}

void adm_problems_withdraw(struct adm_problems *problems, enum adm_problem_kind kind,
                           struct json_object *watched, int64_t now_ms)
{
    uv_mutex_lock(&problems->lock);
    LIST_EACH (node, &problems->entries) {
        struct entry *entry = entry_of(node);
        if (entry->problem.kind == kind && entry->present &&
            !jsonx_get(watched, entry->problem.subject)) {
            entry->problem.withdrawn = true;
            set_present(entry, false, now_ms);
            drop_if_done(problems, entry);
        }
    }
    uv_mutex_unlock(&problems->lock);
}

void adm_problems_expire(struct adm_problems *problems, enum adm_problem_kind kind,
                         int64_t before_ms, int64_t now_ms)
{
    uv_mutex_lock(&problems->lock);
    LIST_EACH (node, &problems->entries) {
        struct entry *entry = entry_of(node);
        if (entry->problem.kind == kind && entry->problem.since_ms < before_ms) {
            set_present(entry, false, now_ms);
            drop_if_done(problems, entry);
        }
    }
    uv_mutex_unlock(&problems->lock);
}

void adm_problems_redate(struct adm_problems *problems)
{
    uv_mutex_lock(&problems->lock);
    LIST_EACH (node, &problems->entries) {
        struct adm_problem *problem = &entry_of(node)->problem;
        if (!problem->restored)
            problem->since_utc_ms = clock_utc_ms() - (clock_monotonic_ms() - problem->since_ms);
    }
    uv_mutex_unlock(&problems->lock);
}

struct json_object *adm_problems_to_json(struct adm_problems *problems)
{
    struct json_object *items = json_object_new_array();
    uv_mutex_lock(&problems->lock);
    LIST_EACH (node, &problems->entries) {
        const struct adm_problem *problem = &entry_of(node)->problem;
        if (!entry_of(node)->present)
            continue;
        struct json_object *item = json_object_new_object();
        jsonx_set_text(item, "kind", kinds_table[problem->kind].name);
        jsonx_set_text(item, "severity", kinds_table[problem->kind].severity);
        jsonx_set_text(item, "subject", problem->subject);
        jsonx_set_text(item, "message", problem->message);
        jsonx_set(item, "values", jsonx_copy(entry_of(node)->values));
        jsonx_set_time(item, "since", problem->since_utc_ms);
        json_object_array_add(items, item);
    }
    uv_mutex_unlock(&problems->lock);
    return items;
}

size_t adm_problems_due(struct adm_problems *problems, bool cleared, unsigned kinds,
                        int64_t delay_ms, int64_t now_ms, struct adm_problem *out, size_t max)
{
    size_t count = 0;
    uv_mutex_lock(&problems->lock);
    LIST_EACH (node, &problems->entries) {
        const struct entry *entry = entry_of(node);
        if (count < max && (kinds >> entry->problem.kind & 1) && entry->alerted == cleared &&
            entry->present != cleared && !entry->problem.withdrawn &&
            now_ms - entry->changed_ms >= delay_ms)
            out[count++] = entry->problem;
    }
    uv_mutex_unlock(&problems->lock);
    return count;
}

bool adm_problems_find_withdrawn(struct adm_problems *problems, struct adm_problem *out)
{
    bool found = false;
    uv_mutex_lock(&problems->lock);
    for (struct list_node *node = problems->entries.first; node && !found; node = node->next) {
        *out = entry_of(node)->problem;
        found = out->withdrawn;
    }
    uv_mutex_unlock(&problems->lock);
    return found;
}

/* The problem may have ended while its alert was being sent: an all-clear is owed all the same. */
void adm_problems_mailed(struct adm_problems *problems, const struct adm_problem *problem,
                         bool cleared)
{
    uv_mutex_lock(&problems->lock);
    struct entry *entry = find_or_add(problems, problem);
    entry->alerted = !cleared;
    drop_if_done(problems, entry);
    uv_mutex_unlock(&problems->lock);
}

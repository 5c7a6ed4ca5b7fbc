#include "brokerd/sink/sinks.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/core/receiver.h"
#include "common/base/clock.h"
#include "common/config/config.h"
#include "common/text/log.h"
#include "proto-ipc/model/base/model.h"

enum { CLOSING_MS = 3000 };

struct bk_sinks {
    struct bk_broker *broker;
    struct bk_aside_file *file;
    const struct sink_configs *configs;
    struct bk_sink **all; /* one for each of them */
    size_t count;
    struct bk_lineages lineages;
};

static struct bk_sink **find(const struct bk_sinks *sinks, const char *name)
{
    for (size_t i = 0; i < sinks->count; i++) {
        if (sinks->all[i] && strcmp(bk_sink_name(sinks->all[i]), name) == 0)
            return &sinks->all[i];
    }
    return NULL;
}

/* Moves the sink of that name out of the running set, or makes one. */
static struct bk_sink *carry_over(struct bk_sinks *sinks, const char *name)
{
    struct bk_sink **running = find(sinks, name);
    if (running) {
        struct bk_sink *sink = *running;
        *running = NULL;
        return sink;
    }
    struct bk_aside *aside = bk_aside_new(sinks->file, name);
    struct fault fault;
    if (!sinks->configs && !bk_aside_load(aside, &fault)) /* only a start may block */
        log_warn("sink %s: %s", name, fault.message);
    return bk_sink_new(sinks->broker, name, aside, &sinks->lineages);
}

static void tidy_file(uv_work_t *work)
{
    struct fault fault;
    if (bk_aside_file_exists(work->data) &&
        !bk_aside_file_run(work->data, NULL, NULL, NULL, &fault))
        log_warn("%s", fault.message);
}

static void tidied(uv_work_t *work, int status)
{
    (void)status;
    model_unref(work->data);
    free(work);
}

static void erase_the_rest(struct bk_sinks *sinks)
{
    bool erased = false;
    for (size_t i = 0; i < sinks->count; i++) {
        erased |= sinks->all[i] != NULL;
        if (sinks->all[i])
            bk_sink_erase(sinks->all[i]);
    }
    if (!erased)
        return;
    uv_work_t *work = mem_zalloc(sizeof *work);
    work->data = (void *)model_ref(sinks->file);
    uv_queue_work(sinks->broker->loop, work, tidy_file, tidied);
}

void bk_sinks_switch(struct bk_sinks *sinks, const struct sink_configs *configs)
{
    struct bk_sink **all = mem_alloc(configs->count * sizeof(struct bk_sink *));
    model_ref(configs);
    for (size_t i = 0; i < configs->count; i++) {
        all[i] = carry_over(sinks, configs->items[i].name);
        bk_sink_configure(all[i], configs, &configs->items[i]);
    }
    erase_the_rest(sinks);
    free(sinks->all);
    model_unref(sinks->configs);
    sinks->configs = configs;
    sinks->all = all;
    sinks->count = configs->count;
}

struct bk_sinks *bk_sinks_open(struct bk_broker *broker, const struct sink_configs *configs)
{
    struct bk_sinks *sinks = mem_alloc(sizeof *sinks);
    *sinks =
        (struct bk_sinks){ .broker = broker, .file = bk_aside_file_new(broker->config->data_dir) };
    struct fault fault;
    if (!bk_aside_prune(sinks->file, configs, &fault))
        log_warn("%s", fault.message);
    bk_sinks_switch(sinks, configs);
    bk_receiver_prune(broker->core, &bk_sink_type);
    return sinks;
}

void bk_sinks_follow_lead(struct bk_sinks *sinks)
{
    for (size_t i = 0; i < sinks->count; i++)
        bk_sink_follow_lead(sinks->all[i]);
}

void bk_sinks_stop(struct bk_sinks *sinks)
{
    for (size_t i = 0; sinks && i < sinks->count; i++)
        bk_sink_stop(sinks->all[i]);
}

void bk_sinks_close(struct bk_sinks *sinks)
{
    if (!sinks)
        return;
    int64_t deadline_ms = clock_monotonic_ms() + CLOSING_MS;
    for (size_t i = 0; i < sinks->count; i++)
        bk_sink_close(sinks->all[i], deadline_ms);
    free(sinks->all);
    model_unref(sinks->configs);
    model_unref(sinks->file);
    free(sinks->lineages.slots);
    free(sinks);
}

struct bk_sink *bk_sinks_at(const struct bk_sinks *sinks, size_t index)
{
    return index < sinks->count ? sinks->all[index] : NULL;
}

struct bk_sink *bk_sinks_find(const struct bk_sinks *sinks, const char *name)
{
    struct bk_sink **found = find(sinks, name);
    return found ? *found : NULL;
}

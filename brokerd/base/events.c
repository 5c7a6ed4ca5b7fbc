#include "brokerd/base/events.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/random.h"
#include "common/containers/list.h"
#include "common/containers/table.h"
#include "common/text/log.h"

enum {
    MAX_CHUNKS = 256,
    CHUNK_BYTES = 64 << 10,
    MAX_RUNS = 4096,
    MAX_TOPICS = 32, /* runs for one client and reason */
    MAX_NAME = EVENT_MAX_NAME_SIZE,
    MAX_DETAIL = 512,
    TOTAL_INTERVAL_MS = 1000,
    RUN_QUIET_MS = 10000,
    /* A run that goes on is begun afresh, so that it stays visible among newer events. */
    RUN_LIFETIME_MS = 300000,
    LOG_LINES_PER_SECOND = 200,
};

struct kept {
    struct kept *next;
    struct bk_event_entry entry;
    uint32_t size;
    struct address peer;
    char text[];
};

/* Entries are packed into chunks: a block for each would lie scattered among the sessions made at
 * the same time, and leave holes there for good. */
struct chunk {
    struct list_node in_ring;
    size_t used;
    _Alignas(struct kept) uint8_t bytes[CHUNK_BYTES];
};

struct run {
    struct table_node by_key;
    struct hash128 key;
    struct hash128 topic_key; /* of its first event, with the topic */
    size_t topics;            /* runs that were begun beside it, for other topics */
    bool mixed;               /* it also counts topics that got no run */
    struct list_node by_age;
    struct kept *first; /* a copy, holding the total */
    uint64_t reported;
    int64_t last_ms;
};

struct bk_events {
    char boot[17];
    struct list chunks;
    size_t chunk_count;
    struct kept *oldest;
    struct kept *newest;
    uint64_t last_serial;
    struct table runs;
    struct list runs_by_age;
    int64_t totals_ms;
    int64_t log_second;
    uint64_t log_lines;
};

static struct bytes keep_text(char **end, struct bytes text, size_t limit)
{
    struct bytes copy = bytes_of(*end, bytes_copy_text(*end, limit, text));
    *end += copy.len + 1;
    return copy;
}

static size_t room_for(struct bytes text, size_t limit)
{
    return text.len < limit ? text.len + 1 : limit;
}

/* The event's topic is part of its detail by now. */
static size_t size_for(const struct bk_event *event)
{
    size_t size = sizeof(struct kept) + room_for(event->client_id, MAX_NAME) +
                  room_for(event->username, MAX_NAME) +
                  room_for(bytes_str(event->detail), MAX_DETAIL);
    return size + -size % _Alignof(struct kept);
}

static struct kept *keep(void *room, const struct bk_event *event, int64_t utc_ms)
{
    struct kept *kept = room;
    *kept = (struct kept){ .entry = { .time_ms = utc_ms, .event = *event } };
    struct bk_event *copy = &kept->entry.event;
    char *end = kept->text;
    copy->client_id = keep_text(&end, event->client_id, MAX_NAME);
    copy->username = keep_text(&end, event->username, MAX_NAME);
    copy->detail = (const char *)keep_text(&end, bytes_str(event->detail), MAX_DETAIL).ptr;
    copy->topic = BYTES("");
    copy->count = event->count ? event->count : 1;
    if (event->peer) {
        kept->peer = *event->peer;
        copy->peer = &kept->peer;
    }
    return kept;
}

static struct chunk *chunk_of(struct list_node *node)
{
    return CONTAINER_OF(node, struct chunk, in_ring);
}

static void drop_oldest(struct bk_events *events)
{
    struct kept *kept = events->oldest;
    events->oldest = kept->next;
    if (!kept->next)
        events->newest = NULL;
    struct chunk *chunk = chunk_of(events->chunks.first);
    if ((uint8_t *)kept + kept->size == chunk->bytes + chunk->used) {
        list_remove(&events->chunks, &chunk->in_ring);
        events->chunk_count--;
        free(chunk);
    }
}

static void add_chunk(struct bk_events *events)
{
    while (events->chunk_count == MAX_CHUNKS)
        drop_oldest(events);
    struct chunk *chunk = mem_alloc(sizeof *chunk);
    chunk->used = 0;
    list_append(&events->chunks, &chunk->in_ring);
    events->chunk_count++;
}

static struct bk_event_entry *append(struct bk_events *events, const struct bk_event *event,
                                     int64_t utc_ms)
{
    size_t size = size_for(event);
    if (!events->chunks.first || chunk_of(events->chunks.first->prev)->used + size > CHUNK_BYTES)
        add_chunk(events);
    struct chunk *chunk = chunk_of(events->chunks.first->prev);
    struct kept *kept = keep(chunk->bytes + chunk->used, event, utc_ms);
    kept->size = (uint32_t)size;
    chunk->used += size;
    kept->entry.serial = ++events->last_serial;
    *(events->newest ? &events->newest->next : &events->oldest) = kept;
    events->newest = kept;
    return &kept->entry;
}

/* Ordinary connects and disconnects. */
static bool is_routine(const struct bk_event *event)
{
    return event->type == EVENT_CONNECTED ||
           (event->type == EVENT_DISCONNECTED &&
            (event->reason == REASON_CLIENT_DISCONNECTED || event->reason == REASON_SHUTDOWN ||
             event->reason == REASON_CONNECTION_CLOSED));
}

static bool is_change_of_state(const struct bk_event *event)
{
    return event->type == EVENT_SYSTEM || event->type == EVENT_BRIDGE ||
           (event->type == EVENT_SINK && event->reason != REASON_SET_ASIDE);
}

static enum log_level level_of(const struct bk_event *event)
{
    if (!is_change_of_state(event))
        return is_routine(event) ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO;
    switch (event->reason) {
    case REASON_STORE_FAILING:
    case REASON_STORE_CORRUPT:
        return LOG_LEVEL_ERROR;
    case REASON_BROKER_STARTED:
    case REASON_STORE_RECOVERED:
    case REASON_LISTENER_UP:
    case REASON_BRIDGE_UP:
    case REASON_SINK_UP:
        return LOG_LEVEL_INFO;
    default:
        return LOG_LEVEL_WARN;
    }
}

/* Clients decide how many events there are, so they must not decide how fast the log grows. */
static bool may_log(struct bk_events *events, enum log_level level, int64_t utc_ms)
{
    if (level != LOG_LEVEL_INFO || log_enabled(LOG_LEVEL_DEBUG))
        return true;
    if (events->log_second != utc_ms / 1000) {
        events->log_second = utc_ms / 1000;
        events->log_lines = 0;
    }
    if (++events->log_lines == LOG_LINES_PER_SECOND)
        log_warn("too many events to log this second; the event list has them all");
    return events->log_lines < LOG_LINES_PER_SECOND;
}

static void log_event(struct bk_events *events, const struct bk_event *event, int64_t utc_ms)
{
    enum log_level level = level_of(event);
    if (!log_enabled(level) || !may_log(events, level, utc_ms))
        return;
    char peer[ADDRESS_TEXT_MAX];
    const char *detail = *event->detail ? event->detail : reason_meaning(event->reason);
    const struct log_field fields[] = {
        LOG_TEXT("reason", bytes_str(reason_name(event->reason))),
        LOG_TEXT("clientId", event->client_id),
        LOG_TEXT("username", event->username),
        LOG_TEXT("address", bytes_str(event->peer ? address_format(event->peer, peer) : NULL)),
        LOG_TEXT("detail", bytes_str(detail)),
        LOG_NUMBER("count", event->count),
    };
    log_fields(level, event_type_name(event->type), fields,
               ARRAY_LEN(fields) - (event->count == 1));
}

static struct bk_event total_of(const struct run *run, char detail[MAX_DETAIL])
{
    struct bk_event total = run->first->entry.event;
    (void)snprintf(detail, MAX_DETAIL, "%s%s", total.detail, run->mixed ? " and other topics" : "");
    total.detail = detail;
    return total;
}

static void report_total(struct bk_events *events, struct run *run)
{
    const struct bk_event_entry *first = &run->first->entry;
    if (run->reported == first->event.count)
        return;
    run->reported = first->event.count;
    char detail[MAX_DETAIL];
    struct bk_event total = total_of(run, detail);
    append(events, &total, run->last_ms)->fold = first->serial;
}

static void free_run(struct bk_events *events, struct run *run)
{
    table_remove(&events->runs, &run->by_key);
    list_remove(&events->runs_by_age, &run->by_age);
    free(run->first);
    free(run);
}

static void end_run(struct bk_events *events, struct run *run)
{
    report_total(events, run);
    char detail[MAX_DETAIL];
    struct bk_event total = total_of(run, detail);
    if (run->reported > 1)
        log_event(events, &total, run->last_ms);
    free_run(events, run);
}

static void begin_run(struct bk_events *events, const struct bk_event_entry *entry,
                      struct hash128 key, struct hash128 topic_key)
{
    struct run *run = mem_zalloc(sizeof *run);
    run->first = keep(mem_alloc(size_for(&entry->event)), &entry->event, entry->time_ms);
    run->first->entry.serial = entry->serial;
    run->reported = entry->event.count;
    run->last_ms = entry->time_ms;
    run->key = key;
    run->topic_key = topic_key;
    table_insert(&events->runs, &run->by_key, key.low);
    list_append(&events->runs_by_age, &run->by_age);
    if (events->runs.count > MAX_RUNS)
        end_run(events, CONTAINER_OF(events->runs_by_age.first, struct run, by_age));
}

/* The port and the detail are left out, as they differ between repeats. A topic that a client is
 * denied is what an operator looks for, so each has its own run however many there are. */
static struct hash128 key_of(const struct bk_event *event)
{
    struct hash128 key =
        bytes_hash128(event->client_id, (struct hash128){ event->type, event->reason });
    key = bytes_hash128(event->username, key);
    if (event->peer)
        key = bytes_hash128(bytes_of(event->peer->ip, sizeof event->peer->ip), key);
    return event->type == EVENT_DENIED && event->reason != REASON_READ_DENIED
               ? bytes_hash128(event->topic, key)
               : key;
}

static struct run *find_run(const struct bk_events *events, struct hash128 key)
{
    for (struct table_node *n = table_find(&events->runs, key.low); n; n = table_find_next(n)) {
        struct run *run = CONTAINER_OF(n, struct run, by_key);
        if (hash128_equal(run->key, key))
            return run;
    }
    return NULL;
}

/* The run that an event adds to. If it must begin one, NULL, and *key is the key for that. Each
 * topic gets its own while that is cheap: a full queue under "#" loses thousands of them. */
static struct run *run_for(struct bk_events *events, struct hash128 *key, struct hash128 topic_key)
{
    struct run *first = find_run(events, *key);
    if (!first || hash128_equal(first->topic_key, topic_key))
        return first;
    *key = topic_key;
    struct run *own = find_run(events, topic_key);
    if (own)
        return own;
    if (first->topics + 1 < MAX_TOPICS && events->runs.count < MAX_RUNS / 2) {
        first->topics++;
        return NULL;
    }
    first->mixed = true;
    return first;
}

void bk_events_add(struct bk_events *events, const struct bk_event *event, int64_t utc_ms)
{
    /* Alerts and followers go by the order of changes of state, so those are never folded. */
    bool folds = event->type != EVENT_CONNECTED && event->type != EVENT_DISCONNECTED &&
                 !is_change_of_state(event);
    struct hash128 key = folds ? key_of(event) : HASH128_START;
    struct hash128 topic_key = folds ? bytes_hash128(event->topic, key) : HASH128_START;
    struct run *run = folds ? run_for(events, &key, topic_key) : NULL;
    if (run) {
        run->first->entry.event.count += event->count ? event->count : 1;
        run->last_ms = utc_ms;
        return;
    }
    char joined[MAX_DETAIL];
    struct bk_event whole = *event;
    if (event->topic.len) {
        size_t len = bytes_copy_text(joined, MAX_NAME, event->topic);
        if (event->detail)
            (void)snprintf(joined + len, sizeof joined - len, ": %s", event->detail);
        whole.detail = joined;
    }
    const struct bk_event_entry *entry = append(events, &whole, utc_ms);
    log_event(events, &entry->event, utc_ms);
    if (folds)
        begin_run(events, entry, key, topic_key);
}

bool bk_events_tick(struct bk_events *events, int64_t utc_ms)
{
    if (llabs(utc_ms - events->totals_ms) >= TOTAL_INTERVAL_MS) {
        events->totals_ms = utc_ms;
        LIST_EACH (node, &events->runs_by_age) {
            struct run *run = CONTAINER_OF(node, struct run, by_age);
            if (llabs(utc_ms - run->last_ms) > RUN_QUIET_MS ||
                llabs(utc_ms - run->first->entry.time_ms) > RUN_LIFETIME_MS)
                end_run(events, run);
            else
                report_total(events, run);
        }
    }
    return events->runs.count > 0;
}

void bk_events_end_runs(struct bk_events *events)
{
    LIST_EACH (node, &events->runs_by_age)
        end_run(events, CONTAINER_OF(node, struct run, by_age));
}

const struct bk_event_entry *bk_events_after(struct bk_events *events, uint64_t serial)
{
    while (events->oldest && events->oldest->entry.serial <= serial)
        drop_oldest(events);
    return events->oldest ? &events->oldest->entry : NULL;
}

const struct bk_event_entry *bk_events_next(const struct bk_event_entry *entry)
{
    const struct kept *next = CONTAINER_OF(entry, struct kept, entry)->next;
    return next ? &next->entry : NULL;
}

struct bk_events *bk_events_new(void)
{
    struct bk_events *events = mem_zalloc(sizeof *events);
    (void)snprintf(events->boot, sizeof events->boot, "%016" PRIx64, random_u64());
    return events;
}

const char *bk_events_boot(const struct bk_events *events)
{
    return events->boot;
}

void bk_events_free(struct bk_events *events)
{
    LIST_EACH (node, &events->runs_by_age)
        free_run(events, CONTAINER_OF(node, struct run, by_age));
    while (events->oldest)
        drop_oldest(events);
    table_deinit(&events->runs);
    free(events);
}

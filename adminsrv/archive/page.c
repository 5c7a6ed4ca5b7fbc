/* Every file, and within a file every topic, is a run of messages in order. The page is the best of
 * them all: a run is read only until it falls behind the worst message that would still be on it.
 */
#include "adminsrv/archive/page.h"

#include <stdlib.h>

#include "common/mqtt/properties.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/model/message.h"

enum {
    MAX_PAGE_BYTES = 16 << 20,
    /* A filter that matches one message in this many is served sooner by a scan than by topic. */
    SCANNED_PER_ITEM = 16,
};

struct candidate {
    struct adm_archive_position rank; /* the position; negated for the newest first */
    struct adm_archive_file *file;
    int64_t key;
};

struct search {
    struct adm_archive_page *page;
    struct buf best; /* candidates */
    bool full;       /* there are enough, and none is worse than the next member */
    struct adm_archive_position worst;
    struct adm_archive_file *file; /* the one being searched */
    sqlite3_stmt *by_topic;
};

static struct adm_archive_position rank_of(const struct search *search,
                                           struct adm_archive_position at)
{
    return search->page->newest_first ? (struct adm_archive_position){ -at.time_ms, -at.id } : at;
}

/* Also for candidates, which begin with their rank. */
static int by_rank(const void *a, const void *b)
{
    const struct adm_archive_position *first = a;
    const struct adm_archive_position *second = b;
    if (first->time_ms != second->time_ms)
        return first->time_ms < second->time_ms ? -1 : 1;
    return (first->id > second->id) - (first->id < second->id);
}

/* One more than the page holds is kept, to know whether there is a next page. */
static void keep_best(struct search *search)
{
    struct candidate *best = BUF_ITEMS(&search->best, struct candidate);
    size_t count = BUF_COUNT(&search->best, struct candidate);
    size_t limit = search->page->limit;
    if (count)
        qsort(best, count, sizeof *best, by_rank);
    if (count <= limit)
        return;
    search->best.len = (limit + 1) * sizeof *best;
    search->worst = best[limit].rank;
    search->full = true;
}

/* row begins with a key and an id. False once the rest of its run cannot be on the page. */
static bool offer(struct search *search, sqlite3_stmt *row, bool wanted)
{
    int64_t key = sqlite3_column_int64(row, 0);
    struct adm_archive_position at = { history_key_ms(key),
                                       sqlite3_column_int64(row, 1) & INT64_MAX };
    struct adm_archive_position rank = rank_of(search, at);
    struct adm_archive_position start = rank_of(search, search->page->position);
    if (search->full && rank.time_ms > search->worst.time_ms)
        return false;
    if (!wanted || (start.time_ms && by_rank(&rank, &start) <= 0))
        return true;
    *BUF_PUSH(&search->best, struct candidate) = (struct candidate){ rank, search->file, key };
    size_t enough = search->page->limit + 1;
    if (BUF_COUNT(&search->best, struct candidate) >= (search->full ? 2 * enough : enough))
        keep_best(search);
    return true;
}

/* Reads up to budget rows of any topic. Returns the part of the range that is still to be searched.
 */
static struct adm_key_range scan(struct search *search, struct adm_key_range range, size_t budget)
{
#define SCAN                                                                            \
    "SELECT m.key, m.id, t.name FROM messages m CROSS JOIN topics t ON t.id = m.topic " \
    "WHERE m.key BETWEEN ?1 AND ?2 ORDER BY m.key"
    struct adm_archive_file *file = search->file;
    bool descending = search->page->newest_first;
    sqlite3_stmt *rows = adm_archive_prepare(file, descending ? SCAN " DESC" : SCAN);
    adm_archive_start(rows, range);
    for (; budget; budget--) {
        if (!adm_archive_step(file, rows))
            break;
        int64_t key = sqlite3_column_int64(rows, 0);
        if (!offer(search, rows, key >= adm_archive_first_key(file, adm_archive_bytes(rows, 2))))
            break;
        range = descending ? (struct adm_key_range){ range.first, key - 1 }
                           : (struct adm_key_range){ key + 1, range.last };
    }
    return budget ? (struct adm_key_range){ 1, 0 } : range;
}

static void search_topic(void *context, int64_t topic, struct adm_key_range range)
{
    struct search *search = context;
    adm_archive_start(search->by_topic, range);
    sqlite3_bind_int64(search->by_topic, 3, topic);
    bool goes_on = true;
    while (goes_on && adm_archive_step(search->file, search->by_topic))
        goes_on = offer(search, search->by_topic, true);
}

static void search_index(struct search *search)
{
#define BY_TOPIC                                                                 \
    "SELECT b.key, m.id FROM by_topic b CROSS JOIN messages m ON m.key = b.key " \
    "WHERE b.topic = ?3 AND b.key BETWEEN ?1 AND ?2 ORDER BY b.key"
    struct adm_archive_file *file = search->file;
    struct adm_key_range rest = file->indexed;
    if (topic_has_wildcard(file->query->filter))
        rest = scan(search, rest, SCANNED_PER_ITEM * search->page->limit);
    search->by_topic =
        adm_archive_prepare(file, search->page->newest_first ? BY_TOPIC " DESC" : BY_TOPIC);
    adm_archive_each_topic(file, rest, search_topic, search);
}

static void search_file(struct search *search, struct adm_archive_file *file)
{
    search->file = file;
    if (!search->page->newest_first)
        search_index(search);
    scan(search, file->tail, SIZE_MAX);
    if (search->page->newest_first)
        search_index(search);
    keep_best(search);
}

static struct json_object *describe(sqlite3_stmt *row, int64_t time_ms, size_t max_payload)
{
    struct json_object *item = json_object_new_object();
    jsonx_set_bytes(item, "topic", adm_archive_bytes(row, 0));
    jsonx_set_time(item, "time", time_ms);
    message_show_payload(item, adm_archive_bytes(row, 1), max_payload);
    jsonx_set_int(item, "qos", sqlite3_column_int(row, 2));
    jsonx_set_bool(item, "retain", sqlite3_column_int(row, 3));
    jsonx_set_bytes(item, "clientId", adm_archive_bytes(row, 4));
    jsonx_set_bytes(item, "username", adm_archive_bytes(row, 5));
    struct mqtt_properties properties = { .encoded = adm_archive_bytes(row, 6) };
    if (properties.encoded.len && !mqtt_check_properties(&properties, MQTT_PUBLISH).code)
        message_show_properties(jsonx_set(item, "properties", json_object_new_object()),
                                properties.encoded);
    return item;
}

static void fill_page(struct search *search)
{
    struct adm_archive_page *page = search->page;
    const struct candidate *best = BUF_ITEMS(&search->best, struct candidate);
    size_t count = BUF_COUNT(&search->best, struct candidate);
    size_t bytes = 0;
    size_t i = 0;
    sqlite3_stmt *row = NULL;
    for (; i < count && i < page->limit && bytes < MAX_PAGE_BYTES; i++) {
        struct adm_archive_file *file = best[i].file;
        if (!i || file != best[i - 1].file)
            row = adm_archive_prepare(
                file, "SELECT t.name, payload, qos, retain, client_id, username, properties "
                      "FROM messages m CROSS JOIN topics t ON t.id = m.topic "
                      "WHERE m.key BETWEEN ?1 AND ?2");
        page->position = rank_of(search, best[i].rank);
        adm_archive_start(row, (struct adm_key_range){ best[i].key, best[i].key });
        if (!adm_archive_step(file, row))
            continue;
        json_object_array_add(page->items,
                              describe(row, page->position.time_ms, page->max_payload));
        size_t size = adm_archive_bytes(row, 1).len;
        bytes += (size < page->max_payload ? size : page->max_payload) +
                 adm_archive_bytes(row, 0).len + adm_archive_bytes(row, 6).len;
        sqlite3_reset(row); /* frees its copy of the payload */
    }
    page->more = i < count;
}

static bool has_candidate(const struct search *search, const struct adm_archive_file *file)
{
    for (size_t i = 0; i < BUF_COUNT(&search->best, struct candidate); i++) {
        if (BUF_ITEMS(&search->best, struct candidate)[i].file == file)
            return true;
    }
    return false;
}

bool adm_archive_read_page(const struct adm_archive_query *query, struct adm_archive_page *page,
                           struct fault *fault)
{
    struct adm_archive_query rest = *query;
    int64_t start_ms = page->position.time_ms;
    if (start_ms && page->newest_first && start_ms < rest.to_ms)
        rest.to_ms = start_ms + 1;
    if (!page->newest_first && start_ms > rest.from_ms)
        rest.from_ms = start_ms;

    struct search search = { .page = page };
    struct buf names = { 0 };
    struct buf open = { 0 };
    page->items = json_object_new_array();
    bool ok = history_list(query->directory, &names, fault);
    size_t count = BUF_COUNT(&names, struct history_name);
    for (size_t i = 0; ok && i < count; i++) {
        struct adm_archive_file *file = adm_archive_open(
            &rest, BUF_ITEMS(&names, struct history_name)[page->newest_first ? count - 1 - i : i]);
        if (!file)
            continue;
        search_file(&search, file);
        if (has_candidate(&search, file))
            *BUF_PUSH(&open, struct adm_archive_file *) = file;
        else
            ok = adm_archive_close(file, &page->damaged_files, fault);
        /* Other files matter only as far as they reach into the page. */
        if (search.full && page->newest_first)
            rest.from_ms = -search.worst.time_ms;
        else if (search.full)
            rest.to_ms = search.worst.time_ms + 1;
    }
    if (ok)
        fill_page(&search);
    for (size_t i = 0; i < BUF_COUNT(&open, struct adm_archive_file *); i++)
        ok &= adm_archive_close(BUF_ITEMS(&open, struct adm_archive_file *)[i],
                                &page->damaged_files, fault);
    buf_deinit(&open);
    buf_deinit(&names);
    buf_deinit(&search.best);
    return ok;
}

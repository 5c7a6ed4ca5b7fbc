/* For a few topics, the longest summaries are used wherever they lie within one point. What is left
 * between them is covered by the next shorter ones, and what those leave by the messages
 * themselves. So the work grows with the points far more than with the messages.
 *
 * For more topics, that would leave most messages to be parsed. Their numbers are taken from the
 * field's column in each block instead. Either way the result is exact. */
#include "adminsrv/archive/series.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/history/column.h"

enum {
    FEW_TOPICS = 4,
    MAX_TOPICS = 1 << 25, /* more do not fit in a file */
};

struct wanted_topic {
    int64_t topic;
    struct adm_key_range range;
};

struct reduction {
    struct adm_archive_series *series;
    struct adm_archive_file *file;
    sqlite3_stmt *by_level[HISTORY_LEVELS + 1]; /* level 0 is the messages */
    sqlite3_stmt *in_order;
    struct buf topics; /* struct wanted_topic */
    /* By topic, the time from which its messages count; 0 for never. */
    int64_t *first_ms;
    size_t topic_limit;
    int64_t topic;
    size_t point; /* that numbers are being added to */
    bool found;   /* the field was among them */
};

static void add_number(void *context, struct bytes field, const struct history_figures *figures)
{
    struct reduction *reduction = context;
    struct adm_archive_series *series = reduction->series;
    history_summary_add(&series->fields, field, figures);
    if (bytes_equal(field, series->field)) {
        history_figures_merge(&series->points[reduction->point], figures);
        reduction->found = true;
    }
}

static size_t point_of(const struct reduction *reduction, int64_t key)
{
    return (size_t)((history_key_ms(key) - reduction->file->query->from_ms) /
                    reduction->series->step_ms);
}

/* A damaged index can give keys outside the range that it was asked for. */
static bool within(struct adm_key_range range, int64_t key)
{
    return key >= range.first && key <= range.last;
}

/* row begins with a key and a payload. */
static void add_message(struct reduction *reduction, sqlite3_stmt *row, struct adm_key_range range)
{
    int64_t key = sqlite3_column_int64(row, 0);
    if (!within(range, key))
        return;
    reduction->point = point_of(reduction, key);
    history_numbers(adm_archive_bytes(row, 1), add_number, reduction);
}

/* False if the summary cannot stand for its messages, and has added nothing. */
static bool add_summary(struct reduction *reduction, sqlite3_stmt *row, struct adm_key_range run)
{
    reduction->point = point_of(reduction, run.first);
    reduction->found = false;
    return reduction->point == point_of(reduction, run.last) &&
           (history_summary_decode(adm_archive_bytes(row, 3), add_number, reduction) ||
            reduction->found);
}

static void reduce(struct reduction *reduction, int level, struct adm_key_range range)
{
    sqlite3_stmt *rows = reduction->by_level[level];
    if (range.first > range.last || !rows)
        return;
    adm_archive_start(rows, range);
    sqlite3_bind_int64(rows, 3, reduction->topic);
    if (!level) {
        while (adm_archive_step(reduction->file, rows))
            add_message(reduction, rows, range);
        return;
    }
    sqlite3_bind_int(rows, 4, level);
    while (adm_archive_step(reduction->file, rows)) {
        struct adm_key_range run = { sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1) };
        int64_t previous = sqlite3_column_int64(rows, 2);
        if (!within(range, run.first) || !within(range, run.last) ||
            !add_summary(reduction, rows, run))
            continue;
        if (!previous || previous >= range.first)
            reduce(reduction, level - 1, (struct adm_key_range){ range.first, run.first - 1 });
        range.first = run.last + 1;
    }
    reduce(reduction, level - 1, range);
}

static void reduce_by_topic(struct reduction *reduction)
{
    struct adm_archive_file *file = reduction->file;
    reduction->by_level[0] = adm_archive_prepare(
        file, "SELECT b.key, m.payload FROM by_topic b CROSS JOIN messages m ON m.key = b.key "
              "WHERE b.topic = ?3 AND b.key BETWEEN ?1 AND ?2");
    for (int level = 1; level <= HISTORY_LEVELS; level++)
        reduction->by_level[level] = adm_archive_prepare(
            file, "SELECT first_key, last_key, previous_key, figures FROM summaries WHERE "
                  "topic = ?3 AND level = ?4 AND first_key BETWEEN ?1 AND ?2 ORDER BY first_key");
    const struct wanted_topic *wanted = BUF_ITEMS(&reduction->topics, struct wanted_topic);
    for (size_t i = 0; i < BUF_COUNT(&reduction->topics, struct wanted_topic); i++) {
        reduction->topic = wanted[i].topic;
        reduce(reduction, HISTORY_LEVELS, wanted[i].range);
    }
}

static void reduce_in_order(struct reduction *reduction, struct adm_key_range range)
{
    sqlite3_stmt *rows = reduction->in_order;
    adm_archive_start(rows, range);
    while (adm_archive_step(reduction->file, rows)) {
        if (sqlite3_column_int64(rows, 0) >=
            adm_archive_first_key(reduction->file, adm_archive_bytes(rows, 2)))
            add_message(reduction, rows, range);
    }
}

/* Of a field that is not charted, it is enough to find one reading that counts. */
static void reduce_column(struct reduction *reduction, struct bytes field, struct bytes readings)
{
    struct adm_archive_series *series = reduction->series;
    const struct adm_archive_query *query = reduction->file->query;
    bool is_charted = bytes_equal(field, series->field);
    bool is_listed = false;
    for (struct history_reading next = { 0 }; history_column_next(&readings, &next);) {
        int64_t first_ms =
            (uint64_t)next.topic < reduction->topic_limit ? reduction->first_ms[next.topic] : 0;
        if (!first_ms || next.time_ms < first_ms || next.time_ms >= query->to_ms)
            continue;
        struct history_figures figures = { 1, next.value, next.value, next.value };
        if (!is_listed)
            history_summary_add(&series->fields, field, &figures);
        is_listed = true;
        if (!is_charted)
            return;
        history_figures_merge(&series->points[(next.time_ms - query->from_ms) / series->step_ms],
                              &figures);
    }
    if (readings.len)
        reduction->file->result = SQLITE_CORRUPT;
}

/* Whether the block has a column for the charted field. */
static bool reduce_block(struct reduction *reduction, sqlite3_stmt *columns, sqlite3_stmt *readings)
{
    struct adm_archive_series *series = reduction->series;
    bool found = false;
    while (adm_archive_step(reduction->file, columns)) {
        struct bytes field = adm_archive_bytes(columns, 1);
        bool is_charted = bytes_equal(field, series->field);
        found |= is_charted;
        if (!is_charted &&
            (series->fields.partial || history_summary_find(&series->fields, field) != SIZE_MAX))
            continue;
        int64_t id = sqlite3_column_int64(columns, 0);
        adm_archive_start(readings, (struct adm_key_range){ id, id });
        if (adm_archive_step(reduction->file, readings))
            reduce_column(reduction, field, adm_archive_bytes(readings, 0));
    }
    return found;
}

static void reduce_blocks(struct reduction *reduction)
{
    struct adm_archive_file *file = reduction->file;
    sqlite3_stmt *blocks = adm_archive_prepare(
        file, "SELECT max(first_key, ?1), min(last_key, ?2), last_key, partial FROM blocks "
              "WHERE last_key >= ?1 AND first_key <= ?2");
    sqlite3_stmt *columns = adm_archive_prepare(
        file, "SELECT id, field FROM columns WHERE block BETWEEN ?1 AND ?2 ORDER BY block, id");
    sqlite3_stmt *readings =
        adm_archive_prepare(file, "SELECT readings FROM columns WHERE id BETWEEN ?1 AND ?2");
    adm_archive_start(blocks, file->indexed);
    while (adm_archive_in_time(file) && adm_archive_step(file, blocks)) {
        int64_t block = sqlite3_column_int64(blocks, 2);
        adm_archive_start(columns, (struct adm_key_range){ block, block });
        if (!reduce_block(reduction, columns, readings) && sqlite3_column_int(blocks, 3))
            reduce_in_order(reduction, (struct adm_key_range){ sqlite3_column_int64(blocks, 0),
                                                               sqlite3_column_int64(blocks, 1) });
    }
}

static void reduce_by_column(struct reduction *reduction)
{
    const struct wanted_topic *wanted = BUF_ITEMS(&reduction->topics, struct wanted_topic);
    reduction->first_ms = mem_zalloc(reduction->topic_limit * sizeof *reduction->first_ms);
    for (size_t i = 0; i < BUF_COUNT(&reduction->topics, struct wanted_topic); i++)
        reduction->first_ms[wanted[i].topic] = history_key_ms(wanted[i].range.first);
    reduce_blocks(reduction);
    free(reduction->first_ms);
}

static void add_topic(void *context, int64_t topic, struct adm_key_range range)
{
    struct reduction *reduction = context;
    if (topic < 0 || topic >= MAX_TOPICS) {
        reduction->file->result = SQLITE_CORRUPT;
        return;
    }
    *BUF_PUSH(&reduction->topics, struct wanted_topic) = (struct wanted_topic){ topic, range };
    if ((size_t)topic >= reduction->topic_limit)
        reduction->topic_limit = (size_t)topic + 1;
}

static void reduce_file(struct adm_archive_series *series, struct adm_archive_file *file)
{
    struct reduction reduction = { .series = series, .file = file };
    reduction.in_order = adm_archive_prepare(
        file, "SELECT m.key, m.payload, t.name FROM messages m CROSS JOIN topics t "
              "ON t.id = m.topic WHERE m.key BETWEEN ?1 AND ?2");
    adm_archive_each_topic(file, file->indexed, add_topic, &reduction);
    if (BUF_COUNT(&reduction.topics, struct wanted_topic) <= FEW_TOPICS)
        reduce_by_topic(&reduction);
    else
        reduce_by_column(&reduction);
    reduce_in_order(&reduction, file->tail);
    buf_deinit(&reduction.topics);
}

bool adm_archive_read_series(const struct adm_archive_query *query,
                             struct adm_archive_series *series, struct fault *fault)
{
    struct buf names = { 0 };
    bool ok = history_list(query->directory, &names, fault);
    for (size_t i = BUF_COUNT(&names, struct history_name); ok && i > 0; i--) {
        struct adm_archive_file *file =
            adm_archive_open(query, BUF_ITEMS(&names, struct history_name)[i - 1]);
        if (!file)
            continue;
        reduce_file(series, file);
        ok = adm_archive_close(file, &series->damaged_files, fault);
    }
    buf_deinit(&names);
    return ok;
}

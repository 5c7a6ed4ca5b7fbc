/* The longest summaries are used wherever they lie within one point. What is left between them is
 * covered by the next shorter ones, and what those leave by the messages themselves. So the result
 * is exact, and the work grows with the points far more than with the messages. */
#include "adminsrv/archive/series.h"

struct reduction {
    struct adm_archive_series *series;
    struct adm_archive_file *file;
    sqlite3_stmt *by_level[HISTORY_LEVELS + 1]; /* level 0 is the messages */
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

static void reduce_topic(void *context, int64_t topic, struct adm_key_range range)
{
    struct reduction *reduction = context;
    reduction->topic = topic;
    reduce(reduction, HISTORY_LEVELS, range);
}

static void reduce_file(struct adm_archive_series *series, struct adm_archive_file *file)
{
    struct reduction reduction = { .series = series, .file = file };
    reduction.by_level[0] = adm_archive_prepare(
        file, "SELECT b.key, m.payload FROM by_topic b CROSS JOIN messages m ON m.key = b.key "
              "WHERE b.topic = ?3 AND b.key BETWEEN ?1 AND ?2");
    for (int level = 1; level <= HISTORY_LEVELS; level++)
        reduction.by_level[level] = adm_archive_prepare(
            file, "SELECT first_key, last_key, previous_key, figures FROM summaries WHERE "
                  "topic = ?3 AND level = ?4 AND first_key BETWEEN ?1 AND ?2 ORDER BY first_key");
    adm_archive_each_topic(file, file->indexed, reduce_topic, &reduction);

    sqlite3_stmt *tail = adm_archive_prepare(
        file, "SELECT m.key, m.payload, t.name FROM messages m CROSS JOIN topics t "
              "ON t.id = m.topic WHERE m.key BETWEEN ?1 AND ?2");
    adm_archive_start(tail, file->tail);
    while (adm_archive_step(file, tail)) {
        if (sqlite3_column_int64(tail, 0) >=
            adm_archive_first_key(file, adm_archive_bytes(tail, 2)))
            add_message(&reduction, tail, file->tail);
    }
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

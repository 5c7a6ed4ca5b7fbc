#include "adminsrv/archive/topics.h"

#include <stdlib.h>

/* Sets out to the lowest text that sorts after name and, if that is a branch, after all below it.
 * The prefix itself ends like a branch, but is a topic whose last level is empty. */
static void set_successor(struct buf *out, struct bytes name, struct bytes prefix)
{
    bool is_branch = name.len > prefix.len && name.ptr[name.len - 1] == '/';
    out->len = 0;
    buf_append(out, name);
    buf_append(out, is_branch ? BYTES("\xFF") : BYTES("\x01"));
}

static void add_from_file(struct adm_archive_file *file, const char *cursor, size_t limit,
                          struct buf *names)
{
    struct bytes prefix = bytes_of(file->query->filter.ptr, file->query->filter.len - 1);
    sqlite3_stmt *next =
        adm_archive_prepare(file, "SELECT name FROM topics WHERE name >= ?1 ORDER BY name LIMIT 1");
    struct buf from = { 0 };
    if (cursor)
        set_successor(&from, bytes_str(cursor), prefix);
    else
        buf_append(&from, prefix);
    while (next && limit) {
        sqlite3_reset(next);
        sqlite3_bind_text(next, 1, from.len ? (const char *)from.ptr : "", (int)from.len,
                          SQLITE_TRANSIENT);
        struct bytes topic = adm_archive_step(file, next) ? adm_archive_bytes(next, 0) : BYTES("");
        if (!topic.len || !bytes_starts_with(topic, prefix))
            break;
        const uint8_t *slash = memchr(topic.ptr + prefix.len, '/', topic.len - prefix.len);
        struct bytes name = slash ? bytes_of(topic.ptr, (size_t)(slash - topic.ptr) + 1) : topic;
        if (prefix.len || name.ptr[0] != '$') {
            *BUF_PUSH(names, char *) = bytes_dup(name);
            limit--;
        }
        set_successor(&from, name, prefix);
    }
    buf_deinit(&from);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void keep_first(struct buf *names, size_t limit)
{
    char **all = BUF_ITEMS(names, char *);
    size_t count = BUF_COUNT(names, char *);
    size_t kept = 0;
    if (count)
        qsort((void *)all, count, sizeof *all, by_text);
    for (size_t i = 0; i < count; i++) {
        if (kept < limit && (!kept || strcmp(all[kept - 1], all[i]) != 0))
            all[kept++] = all[i];
        else
            free(all[i]);
    }
    names->len = kept * sizeof *all;
}

bool adm_archive_read_topics(const struct adm_archive_query *query, const char *cursor,
                             size_t limit, struct buf *names, struct fault *fault)
{
    struct buf files = { 0 };
    size_t damaged = 0; /* the list and the chart tell of those */
    bool ok = history_list(query->directory, &files, fault);
    for (size_t i = 0; ok && i < BUF_COUNT(&files, struct history_name); i++) {
        struct adm_archive_file *file =
            adm_archive_open(query, BUF_ITEMS(&files, struct history_name)[i]);
        if (!file)
            continue;
        add_from_file(file, cursor, limit, names);
        keep_first(names, limit);
        ok = adm_archive_close(file, &damaged, fault);
    }
    buf_deinit(&files);
    return ok;
}

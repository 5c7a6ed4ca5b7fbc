#include "brokerd/core/replica/coming.h"

#include "common/base/mem.h"

struct coming {
    struct table_node by_filter;
    size_t records;
    bool subscribes; /* the last of them does */
    size_t len;
    uint8_t filter[];
};

static struct table *table_of(struct bk_session *session)
{
    return &bk_session_replica(session)->coming_filters;
}

static struct coming *find(struct bk_session *session, struct bytes filter)
{
    for (struct table_node *n = table_find(table_of(session), bytes_hash(filter, 0)); n;
         n = table_find_next(n)) {
        struct coming *coming = CONTAINER_OF(n, struct coming, by_filter);
        if (bytes_equal(bytes_of(coming->filter, coming->len), filter))
            return coming;
    }
    return NULL;
}

void bk_coming_add(struct bk_session *session, struct bytes filter, bool subscribes)
{
    struct coming *coming = find(session, filter);
    if (!coming) {
        coming = mem_zalloc(sizeof *coming + filter.len);
        coming->len = filter.len;
        bytes_put(coming->filter, filter);
        table_insert(table_of(session), &coming->by_filter, bytes_hash(filter, 0));
    }
    coming->records++;
    coming->subscribes = subscribes;
}

void bk_coming_remove(struct bk_session *session, struct bytes filter)
{
    struct coming *coming = find(session, filter);
    if (!coming || --coming->records)
        return;
    table_remove(table_of(session), &coming->by_filter);
    free(coming);
    if (!table_of(session)->count)
        bk_coming_clear(session);
}

void bk_coming_clear(struct bk_session *session)
{
    struct table *table = table_of(session);
    for (struct table_node *n = table_walk(table, NULL), *next; n; n = next) {
        next = table_walk(table, n);
        free(CONTAINER_OF(n, struct coming, by_filter));
    }
    table_deinit(table);
    *table = (struct table){ 0 };
}

bool bk_coming_has(struct bk_session *session, struct bytes filter, bool now)
{
    const struct coming *coming = find(session, filter);
    return coming ? coming->subscribes : now;
}

/* One page of the history's messages, in the order of publishing or against it. */
#pragma once

#include "adminsrv/archive/reader.h"

/* A message's place in that order. */
struct adm_archive_position {
    int64_t time_ms;
    int64_t id;
};

struct adm_archive_page {
    bool newest_first;
    size_t limit; /* at least 1 */
    size_t max_payload;
    /* The page begins after this one, unless its time is 0. It becomes that of the last item. */
    struct adm_archive_position position;

    /* The results. A page of large payloads ends before its limit. */
    struct json_object *items; /* the caller's, also after a failure */
    bool more;
    size_t damaged_files;
};

bool adm_archive_read_page(const struct adm_archive_query *query, struct adm_archive_page *page,
                           struct fault *fault);

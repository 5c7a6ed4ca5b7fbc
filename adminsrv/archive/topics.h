/* One level of the topics that the history holds. */
#pragma once

#include "adminsrv/archive/reader.h"

/* The query's filter is a prefix followed by '#'. Fills names, which is empty, with up to limit
 * that come after cursor in the order of bytes. A name is a topic of that level, or a branch of it
 * with its '/'. Each is a char * to release with free(), also after a failure. */
bool adm_archive_read_topics(const struct adm_archive_query *query, const char *cursor,
                             size_t limit, struct buf *names, struct fault *fault);

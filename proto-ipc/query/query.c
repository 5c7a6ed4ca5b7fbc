#include "proto-ipc/query/query.h"

#include <stdlib.h>

void query_deinit(struct query *query)
{
    for (size_t i = 0; i < query->column_count; i++)
        free(query->columns[i].name);
    free(query->columns);
    free(query->sql);
    text_list_deinit(&query->filters);
    text_list_deinit(&query->attributes);
    *query = (struct query){ 0 };
}

#include "common/containers/text_list.h"

#include <stdlib.h>

#include "common/base/mem.h"

void text_list_add(struct text_list *list, char *item)
{
    list->items = mem_realloc(list->items, (list->count + 1) * sizeof *list->items);
    list->items[list->count++] = item;
}

void text_list_deinit(struct text_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct text_list){ 0 };
}

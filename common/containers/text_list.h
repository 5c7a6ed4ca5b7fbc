/* A list of texts that it owns. A zeroed one is empty. */
#pragma once

#include <stddef.h>

struct text_list {
    char **items;
    size_t count;
};

void text_list_add(struct text_list *list, char *item); /* takes item */
void text_list_deinit(struct text_list *list);          /* leaves it empty */

#include "common/history/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "common/base/mem.h"

enum { HISTORY_NAME_MAX = 48 };

/* Returns out. */
static const char *format_name(struct history_name name, char out[HISTORY_NAME_MAX])
{
    (void)snprintf(out, HISTORY_NAME_MAX, "%06" PRIu64 "-%" PRIu64 ".db", name.serial, name.keep_s);
    return out;
}

bool history_name_parse(const char *text, struct history_name *name)
{
    char *rest = NULL;
    char again[HISTORY_NAME_MAX];
    name->serial = strtoull(text, &rest, 10);
    name->keep_s = *rest ? strtoull(rest + 1, NULL, 10) : 0;
    return name->serial < INT64_MAX && name->keep_s && name->keep_s <= UINT32_MAX &&
           strcmp(format_name(*name, again), text) == 0;
}

char *history_path(const char *directory, struct history_name name)
{
    char text[HISTORY_NAME_MAX];
    return mem_printf("%s/%s", directory, format_name(name, text));
}

static int by_serial(const void *a, const void *b)
{
    uint64_t first = ((const struct history_name *)a)->serial;
    uint64_t second = ((const struct history_name *)b)->serial;
    return (first > second) - (first < second);
}

bool history_list(const char *directory, struct buf *names, struct fault *fault)
{
    uv_fs_t request;
    uv_dirent_t entry;
    struct history_name name;
    int result = uv_fs_scandir(NULL, &request, directory, 0, NULL);
    while (result >= 0 && uv_fs_scandir_next(&request, &entry) == 0) {
        if (history_name_parse(entry.name, &name))
            *BUF_PUSH(names, struct history_name) = name;
    }
    uv_fs_req_cleanup(&request);
    if (names->len)
        qsort(names->ptr, BUF_COUNT(names, struct history_name), sizeof name, by_serial);
    return result >= 0 || result == UV_ENOENT ||
           fault_set(fault, FAULT_UNAVAILABLE, "%s: %s", directory, uv_strerror(result));
}

bool history_superseded(const struct buf *names, size_t index)
{
    const struct history_name *all = BUF_ITEMS(names, struct history_name);
    for (size_t i = index + 1; i < BUF_COUNT(names, struct history_name); i++) {
        if (all[i].keep_s == all[index].keep_s)
            return true;
    }
    return false;
}

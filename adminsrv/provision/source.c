#include "adminsrv/provision/source.h"

#include <stdlib.h>
#include <strings.h>
#include <uv.h>

#include "common/base/mem.h"
#include "common/platform/file.h"

/* Editors and Kubernetes keep their own files under names that start with a dot. */
static bool is_provision_file(const char *name)
{
    const char *ending = strrchr(name, '.');
    return name[0] != '.' && ending && strcasecmp(ending, ".json") == 0;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool adm_source_list(const char *source, struct text_list *paths, struct fault *fault)
{
    uv_fs_t request;
    int count = uv_fs_scandir(NULL, &request, source, 0, NULL);
    for (uv_dirent_t entry; count > 0 && uv_fs_scandir_next(&request, &entry) == 0;) {
        if (is_provision_file(entry.name))
            text_list_add(paths, file_path_join(source, entry.name));
    }
    uv_fs_req_cleanup(&request);
    if (count == UV_ENOTDIR)
        text_list_add(paths, mem_strdup(source));
    else if (count < 0)
        return fault_set(fault, FAULT_INVALID_INPUT, "cannot read %s: %s", source,
                         uv_strerror(count));
    if (!paths->count)
        return fault_set(fault, FAULT_INVALID_INPUT, "%s holds no .json file", source);
    qsort(paths->items, paths->count, sizeof *paths->items, compare_paths);
    return true;
}

/* Links are followed: Kubernetes updates a volume by turning one to another directory. */
static uint64_t stamp_files(const struct text_list *paths, uint64_t stamp)
{
    for (size_t i = 0; i < paths->count; i++) {
        uv_fs_t request;
        stamp = bytes_hash(bytes_str(paths->items[i]), stamp);
        if (uv_fs_stat(NULL, &request, paths->items[i], NULL) == 0) {
            const uv_stat_t *file = &request.statbuf;
            const uint64_t facts[] = { file->st_ino,
                                       file->st_size,
                                       (uint64_t)file->st_mtim.tv_sec,
                                       (uint64_t)file->st_mtim.tv_nsec,
                                       (uint64_t)file->st_ctim.tv_sec,
                                       (uint64_t)file->st_ctim.tv_nsec };
            stamp = bytes_hash(bytes_of(facts, sizeof facts), stamp);
        }
        uv_fs_req_cleanup(&request);
    }
    return stamp;
}

uint64_t adm_source_stamp(const char *source, const struct text_list *others)
{
    struct fault ignored; /* reading reports it */
    struct text_list paths = { 0 };
    adm_source_list(source, &paths, &ignored);
    uint64_t stamp = stamp_files(others, stamp_files(&paths, 1));
    text_list_deinit(&paths);
    return stamp;
}

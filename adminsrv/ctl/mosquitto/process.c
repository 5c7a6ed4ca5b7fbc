#include "adminsrv/ctl/mosquitto/process.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "common/base/mem.h"

/* Zeroed if it cannot be found. */
static uv_stat_t identify(const char *path)
{
    uv_fs_t request;
    uv_stat_t found = { 0 };
    if (uv_fs_stat(NULL, &request, path, NULL) == 0)
        found = request.statbuf;
    uv_fs_req_cleanup(&request);
    return found;
}

/* Fills out with the start of one of the process's files, and zeros. */
static void read_start(long pid, const char *name, char *out, size_t size)
{
    char *path = mem_printf("/proc/%ld/%s", pid, name);
    FILE *file = fopen(path, "rb");
    size_t len = file ? fread(out, 1, size - 2, file) : 0;
    memset(out + len, 0, size - len);
    if (file)
        (void)fclose(file);
    free(path);
}

static bool runs_with(long pid, const uv_stat_t *config)
{
    char text[4096];
    read_start(pid, "comm", text, sizeof text);
    if (strcmp(text, "mosquitto\n") != 0)
        return false;
    read_start(pid, "cmdline", text, sizeof text);
    bool found = false;
    for (const char *argument = text; *argument && !found; argument += strlen(argument) + 1) {
        char *path =
            mem_printf("/proc/%ld/%s/%s", pid, *argument == '/' ? "root" : "cwd", argument);
        uv_stat_t file = identify(path);
        found = file.st_ino == config->st_ino && file.st_dev == config->st_dev;
        free(path);
    }
    return found;
}

long ctl_mosquitto_find_process(const char *config_path)
{
    uv_stat_t config = identify(config_path);
    uv_fs_t listing;
    uv_dirent_t entry;
    long found = 0;
    bool listed = uv_fs_scandir(NULL, &listing, "/proc", 0, NULL) >= 0;
    while (listed && config.st_ino && !found && uv_fs_scandir_next(&listing, &entry) == 0) {
        long pid = strtol(entry.name, NULL, 10);
        found = pid > 0 && runs_with(pid, &config) ? pid : 0;
    }
    uv_fs_req_cleanup(&listing);
    return found;
}

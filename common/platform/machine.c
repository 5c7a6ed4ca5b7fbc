#include "common/platform/machine.h"

#include <uv.h>

#include "common/platform/os.h"

static void sample_cpu(struct machine_sampler *sampler, struct machine_figures *out)
{
    uv_cpu_info_t *cpus;
    int count;
    if (uv_cpu_info(&cpus, &count) != 0)
        return;
    uint64_t busy = 0;
    uint64_t idle = 0;
    for (int i = 0; i < count; i++) {
        const struct uv_cpu_times_s *times = &cpus[i].cpu_times;
        busy += times->user + times->nice + times->sys + times->irq;
        idle += times->idle;
    }
    uv_free_cpu_info(cpus, count);

    /* Two samples within one clock tick give the previous answer. */
    uint64_t total = busy + idle;
    if (total > sampler->total && busy >= sampler->busy) {
        double share = (double)(busy - sampler->busy) / (double)(total - sampler->total);
        sampler->cpu_percent = share < 1 ? 100 * share : 100;
    }
    sampler->busy = busy;
    sampler->total = total;
    out->cpu_percent = total ? sampler->cpu_percent : -1;
    out->cpu_count = count;
}

static void sample_memory(struct machine_figures *out)
{
    int64_t total = (int64_t)uv_get_total_memory();
    int64_t available = os_available_memory_bytes();
    if (total > 0)
        out->memory_total_bytes = total;
    if (total > 0 && available >= 0)
        out->memory_used_bytes = total - available;
}

static void sample_disk(const char *path, struct machine_figures *out)
{
    uv_fs_t request;
    if (uv_fs_statfs(NULL, &request, path, NULL) == 0) {
        const uv_statfs_t *disk = request.ptr;
        out->disk_total_bytes = (int64_t)(disk->f_blocks * disk->f_bsize);
        out->disk_used_bytes = (int64_t)((disk->f_blocks - disk->f_bfree) * disk->f_bsize);
        out->disk_free_bytes = (int64_t)(disk->f_bavail * disk->f_bsize);
    }
    uv_fs_req_cleanup(&request);
}

void machine_sample(struct machine_sampler *sampler, const char *path, struct machine_figures *out)
{
    *out = (struct machine_figures){ -1, -1, -1, -1, -1, -1, -1, -1 };
    out->load_average = os_load_average();
    sample_cpu(sampler, out);
    sample_memory(out);
    sample_disk(path, out);
}

int64_t machine_process_rss_bytes(void)
{
    size_t bytes;
    return uv_resident_set_memory(&bytes) == 0 ? (int64_t)bytes : -1;
}

int64_t machine_process_cpu_ms(void)
{
    uv_rusage_t usage;
    if (uv_getrusage(&usage) != 0)
        return -1;
    return (int64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

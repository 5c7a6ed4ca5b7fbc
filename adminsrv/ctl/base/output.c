#include "adminsrv/ctl/base/output.h"

#include <errno.h>
#include <stdlib.h>
#include <uv.h>

#include "common/base/mem.h"
#include "common/platform/os.h"

static bool cannot_write(const struct ctl_output *output, const char *why, struct fault *fault)
{
    return fault_set(fault, FAULT_UNAVAILABLE, "cannot write %s: %s", output->path, why);
}

/* Such as /dev/null or a pipe, which a rename would replace. */
static bool is_special(const char *path)
{
    uv_fs_t request;
    bool special = uv_fs_stat(NULL, &request, path, NULL) == 0 &&
                   (request.statbuf.st_mode & S_IFMT) != S_IFREG;
    uv_fs_req_cleanup(&request);
    return special;
}

bool ctl_output_open(struct ctl_output *output, const char *path, struct fault *fault)
{
    *output = (struct ctl_output){ .path = path, .stream = stdout };
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return true;
    if (is_special(path)) {
        output->stream = fopen(path, "wb");
        return output->stream || cannot_write(output, strerror(errno), fault);
    }
    uv_fs_t request;
    char *pattern = mem_printf("%s.XXXXXX", path);
    int file = uv_fs_mkstemp(NULL, &request, pattern, NULL);
    if (file >= 0) {
        output->draft = mem_strdup(request.path);
        output->stream = fdopen(file, "wb");
    }
    uv_fs_req_cleanup(&request);
    free(pattern);
    if (file < 0)
        return cannot_write(output, uv_strerror(file), fault);
    /* It will hold keys and hashes, and on Windows has the rights of its folder so far. */
    int error = os_make_private(output->draft);
    if (error)
        ctl_output_close(output, false, fault);
    return !error || cannot_write(output, uv_strerror(error), fault);
}

bool ctl_output_write(struct ctl_output *output, struct bytes data)
{
    if (!output->error && data.len && fwrite(data.ptr, 1, data.len, output->stream) != data.len)
        output->error = errno;
    return !output->error;
}

bool ctl_output_close(struct ctl_output *output, bool keep, struct fault *fault)
{
    uv_fs_t request = { 0 };
    if (fflush(output->stream) != 0 && !output->error)
        output->error = errno;
    int error = 0;
    if (keep && output->draft)
        error = uv_fs_fsync(NULL, &request, fileno(output->stream), NULL);
    if (output->stream != stdout && fclose(output->stream) != 0 && !output->error)
        output->error = errno;
    if (keep && output->draft && !error && !output->error)
        error = uv_fs_rename(NULL, &request, output->draft, output->path, NULL);
    uv_fs_req_cleanup(&request);

    if (keep && (error || output->error))
        keep = cannot_write(output, error ? uv_strerror(error) : strerror(output->error), fault);
    if (!keep && output->draft)
        (void)remove(output->draft);
    free(output->draft);
    return keep;
}

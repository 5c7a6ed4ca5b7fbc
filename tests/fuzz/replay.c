/* Runs a target, without libFuzzer, on the named files and on the files of the named directories.
 */
#include <stdio.h>
#include <uv.h>

#include "common/platform/file.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_INPUT_BYTES = 16 << 20 };

static void replay_file(const char *path)
{
    struct buf text = { 0 };
    struct fault fault;
    (void)fprintf(stderr, "%s\n", path);
    REQUIRE(file_read(path, MAX_INPUT_BYTES, &text, &fault));
    uint8_t *input = fuzz_copy(buf_bytes(&text));
    LLVMFuzzerTestOneInput(input, text.len);
    free(input);
    buf_deinit(&text);
}

static size_t replay(const char *path)
{
    uv_fs_t request;
    int count = uv_fs_scandir(NULL, &request, path, 0, NULL);
    if (count < 0)
        replay_file(path);
    for (uv_dirent_t entry; count > 0 && uv_fs_scandir_next(&request, &entry) == 0;) {
        char *file = file_path_join(path, entry.name);
        replay_file(file);
        free(file);
    }
    uv_fs_req_cleanup(&request);
    return count < 0 ? 1 : (size_t)count;
}

int main(int argc, char **argv)
{
    size_t count = 0;
    for (int i = 1; i < argc; i++)
        count += replay(argv[i]);
    printf("%zu inputs\n", count);
    return count ? EXIT_SUCCESS : EXIT_FAILURE;
}

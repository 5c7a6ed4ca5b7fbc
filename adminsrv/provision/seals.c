#include "adminsrv/provision/seals.h"

#include <stdlib.h>
#include <uv.h>

#include "common/platform/file.h"
#include "common/text/jsonx.h"
#include "common/text/log.h"

#define FILE_NAME "provision-cache.json"

enum { BATCHES = 16, EVERY_BATCH = BATCHES, MIN_SEALED = 4, MAX_FILE_BYTES = 1 << 16 };

struct batch {
    char name[PASSWORD_TOKEN_HASH_SIZE];
    char secret[PASSWORD_TOKEN_HASH_SIZE];
    size_t count;
    size_t fitting;
};

unsigned adm_seals_batch(const char *name)
{
    char digest[PASSWORD_TOKEN_HASH_SIZE];
    password_hash_token(bytes_str(name), digest);
    digest[2] = 0;
    return (unsigned)strtoul(digest, NULL, 16) % BATCHES;
}

static bool is_in(const struct adm_plain *plain, unsigned number)
{
    return number == EVERY_BATCH || plain->batch == number;
}

static struct batch gather(const struct buf *plains, unsigned number)
{
    struct batch batch = { 0 };
    struct buf hashes = { 0 };
    struct buf digests = { 0 };
    for (size_t i = 0; i < BUF_COUNT(plains, struct adm_plain); i++) {
        const struct adm_plain *plain = &BUF_ITEMS(plains, struct adm_plain)[i];
        if (!is_in(plain, number))
            continue;
        buf_printf(&hashes, "%s\n", plain->hash);
        buf_printf(&digests, "%s", plain->digest);
        batch.count++;
        batch.fitting += plain->fits;
    }
    password_hash_token(buf_bytes(&hashes), batch.name);
    password_hash_token(buf_bytes(&digests), batch.secret);
    buf_deinit(&digests);
    buf_deinit(&hashes);
    return batch;
}

/* NULL where there is no usable file. */
static struct json_object *load(const char *data_dir)
{
    struct fault ignored;
    struct buf text = { 0 };
    char *path = file_path_join(data_dir, FILE_NAME);
    struct json_object *seals = file_read(path, MAX_FILE_BYTES, &text, &ignored)
                                    ? jsonx_parse(buf_bytes(&text), &ignored)
                                    : NULL;
    free(path);
    buf_deinit(&text);
    return seals;
}

void adm_seals_check(const char *data_dir, struct buf *plains)
{
    struct json_object *seals = load(data_dir);
    for (unsigned number = EVERY_BATCH + 1; seals && number-- > 0;) {
        struct batch batch = gather(plains, number);
        const char *seal = json_object_get_string(jsonx_get(seals, batch.name));
        if (batch.count - batch.fitting < 2 || !seal ||
            !password_verify(seal, bytes_str(batch.secret)))
            continue;
        for (size_t i = 0; i < BUF_COUNT(plains, struct adm_plain); i++) {
            struct adm_plain *plain = &BUF_ITEMS(plains, struct adm_plain)[i];
            plain->fits = plain->fits || is_in(plain, number);
        }
    }
    json_object_put(seals);
}

static void save(const char *data_dir, struct json_object *seals)
{
    struct fault fault;
    char *path = file_path_join(data_dir, FILE_NAME);
    if (!json_object_object_length(seals)) {
        uv_fs_t request;
        uv_fs_unlink(NULL, &request, path, NULL);
        uv_fs_req_cleanup(&request);
    } else if (!file_replace(path, jsonx_print_pretty(seals), &fault)) {
        log_warn("the next start will check each provisioned password: %s", fault.message);
    }
    free(path);
}

void adm_seals_renew(const char *data_dir, const struct buf *plains)
{
    struct json_object *old = load(data_dir);
    struct json_object *seals = json_object_new_object();
    for (unsigned number = 0; number <= EVERY_BATCH; number++) {
        struct batch batch = gather(plains, number);
        if (batch.count < MIN_SEALED)
            continue;
        const char *kept = json_object_get_string(jsonx_get(old, batch.name));
        char *made =
            kept && password_hash_valid(kept) ? NULL : password_hash(bytes_str(batch.secret));
        jsonx_set_text(seals, batch.name, made ? made : kept);
        free(made);
    }
    if (old ? !json_object_equal(old, seals) : json_object_object_length(seals) > 0)
        save(data_dir, seals);
    json_object_put(seals);
    json_object_put(old);
}

/* The input is provision-cache.json, beside eight passwords in two batches. */
#include "adminsrv/provision/seals.h"

#include "common/platform/file.h"
#include "common/text/base64.h"
#include "tests/fuzz/fuzz.h"

enum { PASSWORDS = 8, SEALS = 3 };

static struct buf file_text;
static size_t writes;

STAND_IN(file_read);
bool __wrap_file_read(const char *path, size_t max_size, struct buf *out, struct fault *fault)
{
    (void)path, (void)max_size, (void)fault;
    buf_append(out, buf_bytes(&file_text));
    return true;
}

STAND_IN(file_replace);
bool __wrap_file_replace(const char *path, struct bytes data, struct fault *fault)
{
    (void)path, (void)fault;
    file_text.len = 0;
    buf_append(&file_text, data);
    writes++;
    return true;
}

/* The form of a hash, without the 0.1 s. */
STAND_IN(password_hash);
char *__wrap_password_hash(struct bytes password)
{
    char *key = base64_encode(password);
    char *stored = mem_printf("$6$c2FsdA==$%s", key);
    free(key);
    return stored;
}

STAND_IN(password_verify);
bool __wrap_password_verify(const char *stored, struct bytes password)
{
    char *right = __wrap_password_hash(password);
    bool equal = password_equal(bytes_str(stored), bytes_str(right));
    free(right);
    return equal;
}

static void check_renewal(const struct buf *plains)
{
    struct fault fault;
    adm_seals_renew(fuzz_scratch(), plains);
    struct json_object *seals = jsonx_parse(buf_bytes(&file_text), &fault);
    REQUIRE(seals && json_object_object_length(seals) == SEALS);
    json_object_put(seals);
    writes = 0;
    adm_seals_renew(fuzz_scratch(), plains);
    REQUIRE(!writes);
}

void fuzz_one(struct bytes input)
{
    char hashes[PASSWORDS][2] = { 0 };
    struct buf plains = { 0 };
    for (unsigned i = 0; i < PASSWORDS; i++) {
        hashes[i][0] = (char)('a' + i);
        *BUF_PUSH(&plains, struct adm_plain) =
            (struct adm_plain){ .digest = "p", .batch = i % 2, .hash = hashes[i] };
    }
    buf_append(&file_text, input);
    check_renewal(&plains);

    file_text.len = 0;
    buf_append(&file_text, input);
    struct adm_plain *changed = BUF_ITEMS(&plains, struct adm_plain);
    changed->digest[0] = 'q';
    adm_seals_check(fuzz_scratch(), &plains);
    REQUIRE(!changed->fits);
    buf_deinit(&plains);
    buf_deinit(&file_text);
}

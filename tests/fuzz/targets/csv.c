/* A CSV file of users, as far as the change that it makes. That must give a users.json which
 * brokerd takes, and a file of passwords that reads back. */
#include <string.h>

#include "adminsrv/api/transfer/user_rows.h"
#include "common/base/mem.h"
#include "tests/fuzz/documents.h"
#include "tests/fuzz/fuzz.h"

#define HASH "pbkdf2-sha256$1$AAAAAAAAAAAAAAAAAAAAAA==$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

static const char present[] =
    "{\"version\":2,\"groups\":[{\"name\":\"a\"},{\"name\":\"b\"}],\"users\":[{\"id\":1,"
    "\"username\":\"dev\",\"attributes\":{\"Site\":\"x\"},\"passwordHash\":\"" HASH "\"}]}";

static bool import(struct adm_user_rows *rows, struct fault *fault)
{
    struct document document;
    document_init(&document);
    REQUIRE(document_parse(&document, bytes_str(present), DOCUMENT_TO_WRITE, fault));
    struct adm_change change = { .before = &document, .last_user_id = document.last_user_id };
    delta_init(&change.delta);
    bool valid = adm_user_rows_check(rows, &document, fault);
    for (size_t i = 0; i < rows->file->row_count; i++) {
        if (!rows->file->rows[i].hash)
            rows->file->rows[i].hash = mem_strdup(HASH);
    }
    if (valid) {
        REQUIRE(adm_user_rows_apply(rows, &change, fault));
        fuzz_check_change(&change.delta, &document);
    }
    delta_deinit(&change.delta);
    document_deinit(&document);
    return valid;
}

void fuzz_one(struct bytes input)
{
    struct fault fault;
    struct adm_user_file file = { 0 };
    struct adm_user_file passwords = { 0 };
    struct adm_user_rows rows = { &file, "admin", .report = json_object_new_object() };
    if (!adm_user_file_read(&file, input, &fault) || !import(&rows, &fault))
        fuzz_check_fault(&fault);
    else if (rows.generated)
        /* A user called "total" may have become the last row, which a person must confirm. */
        REQUIRE((adm_user_file_read(&passwords, buf_bytes(&rows.passwords), &fault) ||
                 strstr(fault.message, "row of totals")) &&
                passwords.row_count == rows.generated);
    adm_user_file_deinit(&passwords);
    adm_user_file_deinit(&file);
    buf_deinit(&rows.passwords);
    json_object_put(rows.report);
}

#include "brokerd/auth/source/source.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/access/password.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "common/tls/tls.h"

enum { DETAIL_SIZE = 256 };

void bk_verdict_grant(struct bk_verdict *verdict, struct acl *acl)
{
    rights_unref(verdict->rights);
    verdict->rights = rights_of_acl(acl);
    acl_unref(acl);
}

bool bk_verdict_refuse(struct bk_verdict *verdict, enum reason why)
{
    bk_verdict_deinit(verdict);
    verdict->refusal = why;
    return false;
}

bool bk_verdict_pass_on(struct bk_verdict *verdict, enum reason why)
{
    bk_verdict_refuse(verdict, why);
    verdict->passes_on = true;
    return false;
}

bool bk_verdict_explain(struct bk_verdict *verdict, enum reason why, const char *format, ...)
{
    char raw[2 * DETAIL_SIZE];
    char text[DETAIL_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    tls_strip_error_code(raw);
    bytes_copy_text(text, sizeof text, bytes_str(raw));

    bk_verdict_refuse(verdict, why);
    verdict->detail = mem_strdup(text);
    return false;
}

bool bk_source_load(struct library *library, struct bk_verdict *verdict)
{
    struct fault fault;
    return library_load(library, &fault) ||
           bk_verdict_explain(verdict, REASON_SOURCE_UNAVAILABLE, "%s", fault.message);
}

bool bk_refusal_is_failure(enum reason refusal)
{
    return refusal == REASON_SOURCE_TIMEOUT || refusal == REASON_SOURCE_UNAVAILABLE ||
           refusal == REASON_SOURCE_BAD_REPLY;
}

struct bk_verdict bk_verdict_copy(const struct bk_verdict *verdict)
{
    struct bk_verdict copy = *verdict;
    copy.detail = verdict->detail ? mem_strdup(verdict->detail) : NULL;
    copy.name = verdict->name ? mem_strdup(verdict->name) : NULL;
    if (verdict->binding)
        copy.binding = (uint8_t *)bytes_dup(bytes_of(verdict->binding, BK_CLAIMS_DIGEST_SIZE));
    copy.rights = rights_ref(verdict->rights);
    return copy;
}

void bk_verdict_deinit(struct bk_verdict *verdict)
{
    free(verdict->detail);
    free(verdict->name);
    free(verdict->binding);
    json_object_put(verdict->keys);
    rights_unref(verdict->rights);
    *verdict = (struct bk_verdict){ 0 };
}

void *bk_login_copy(struct bk_login *to, const struct bk_login *from)
{
    *to = *from;
    struct bytes *fields[] = { &to->client_id, &to->username, &to->password,
                               &to->certificate_name };
    size_t size = 1;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        size += fields[i]->len;

    uint8_t *block = mem_alloc(size);
    uint8_t *next = block;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        struct bytes original = *fields[i];
        fields[i]->ptr = next;
        next = bytes_put(next, original);
    }
    return block;
}

static bool check_stored_hash(const struct bk_question *question, void **connection,
                              struct bk_verdict *verdict)
{
    (void)connection;
    return password_verify_either(question->stored_hash, question->login.password) ||
           bk_verdict_refuse(verdict, REASON_WRONG_PASSWORD);
}

/* At a dozen chosen passwords a second, a full queue is ten seconds' wait: about as long as clients
 * are willing to wait for a CONNACK. */
const struct bk_source_type bk_hash_source = {
    .source = BK_SOURCE_BUILTIN,
    .queue_per_worker = 120,
    .ask = check_stored_hash,
};

const struct bk_source_type bk_quick_hash_source = {
    .source = BK_SOURCE_BUILTIN,
    .queue_per_worker = 5000,
    .ask = check_stored_hash,
};

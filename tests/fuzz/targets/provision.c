/* Provision files. The input is two of them, a line each, which are applied in turn. */
#include "adminsrv/provision/apply.h"
#include "adminsrv/provision/source.h"
#include "common/config/environment.h"
#include "common/platform/file.h"
#include "tests/fuzz/fuzz.h"

#define SOURCE "/provision.json"

static struct bytes file_text;

STAND_IN(adm_source_list);
bool __wrap_adm_source_list(const char *source, struct text_list *paths, struct fault *fault)
{
    (void)fault;
    text_list_add(paths, mem_strdup(source));
    return true;
}

STAND_IN(file_read);
bool __wrap_file_read(const char *path, size_t max_size, struct buf *out, struct fault *fault)
{
    (void)max_size, (void)fault;
    buf_append(out, strcmp(path, SOURCE) == 0 ? file_text : BYTES("the-text-of-a-secret\n"));
    *buf_reserve(out, 1) = 0;
    return true;
}

STAND_IN(environment_get);
char *__wrap_environment_get(const char *name)
{
    return name[0] == 'S' ? mem_strdup("the-value-of-a-variable") : NULL;
}

/* Returns whether that changed anything. */
static bool apply(struct document *document, const struct adm_declaration *declaration)
{
    struct fault fault;
    struct adm_outcome outcome = { 0 };
    struct adm_change change = { .before = document, .last_user_id = document->last_user_id };
    delta_init(&change.delta);
    bool applied = adm_apply_declaration(&change, declaration, &outcome, &fault);
    bool changed = applied && !delta_is_empty(&change.delta);
    if (applied)
        delta_apply(&change.delta, document);
    else
        fuzz_check_fault(&fault);
    delta_deinit(&change.delta);
    adm_outcome_deinit(&outcome);
    return changed;
}

void fuzz_one(struct bytes input)
{
    struct document document;
    document_init(&document);
    for (int turn = 0; turn < 2; turn++) {
        struct fault fault;
        struct adm_declaration declaration = { 0 };
        file_text = turn ? input : fuzz_until(&input, '\n');
        if (adm_declaration_read(&declaration, SOURCE, &fault)) {
            apply(&document, &declaration);
            REQUIRE(!apply(&document, &declaration));
        } else {
            fuzz_check_fault(&fault);
            REQUIRE(bytes_starts_with(bytes_str(fault.message), BYTES(SOURCE)));
        }
        adm_declaration_deinit(&declaration);
    }
    document_deinit(&document);
}

/* The import of Mosquitto's files, through its route. Form feeds divide the input into the
 * configuration, the password file, the ACL file, dynamic-security.json and an included file. What
 * is imported must make a users.json that brokerd takes. */
#include "adminsrv/api/base/audit.h"
#include "adminsrv/api/transfer/routes.h"
#include "adminsrv/base/app.h"
#include "adminsrv/state/change.h"
#include "adminsrv/state/transaction.h"
#include "common/config/config.h"
#include "tests/fuzz/documents.h"
#include "tests/fuzz/fuzz.h"

/* So that the import has something to differ from. */
static const char present[] =
    "{\"version\":1,\"lastUserId\":1,\"settings\":{\"broker\":{\"sharedAcl\":["
    "{\"filter\":\"news/#\",\"access\":\"read\",\"allow\":true}]}},"
    "\"bridges\":[{\"name\":\"up\",\"address\":\"peer.invalid\"}],"
    "\"users\":[{\"id\":1,\"username\":\"dev\",\"passwordHash\":\"pbkdf2-sha256$1$"
    "AAAAAAAAAAAAAAAAAAAAAA==$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\"}]}";

STAND_IN(adm_state_change);
bool __wrap_adm_state_change(struct adm_state *state, adm_edit_fn *edit, void *context,
                             struct fault *fault)
{
    (void)state;
    struct document document;
    document_init(&document);
    REQUIRE(document_parse(&document, bytes_str(present), DOCUMENT_TO_WRITE, fault));
    struct adm_change change = { .before = &document, .last_user_id = document.last_user_id };
    delta_init(&change.delta);
    bool edited = edit(&change, context, fault);
    if (edited)
        fuzz_check_change(&change.delta, &document);
    delta_deinit(&change.delta);
    document_deinit(&document);
    return edited;
}

STAND_IN(adm_audit);
void __wrap_adm_audit(const struct adm_request *request, enum reason reason, const char *format,
                      ...)
{
    (void)request, (void)reason, (void)format;
}

void fuzz_one(struct bytes input)
{
    static const char *const files[] = { "config", "passwordFile", "aclFile", "dynamicSecurity" };
    struct json_object *body = json_object_new_object();
    size_t flags = fuzz_pick(&input, 4);
    jsonx_set_bool(body, "skipInvalid", !(flags & 2));
    jsonx_set_bool(body, "overwrite", flags & 1);
    for (size_t i = 0; i < ARRAY_LEN(files) && input.len; i++) {
        struct bytes text = fuzz_until(&input, '\f');
        if (text.len)
            jsonx_set_bytes(body, files[i], text);
    }
    if (input.len) {
        struct json_object *included = json_object_new_object();
        jsonx_set_text(included, "name", "more.conf");
        jsonx_set_bytes(included, "text", input);
        json_object_array_add(jsonx_set(body, "includes", json_object_new_array()), included);
    }
    jsonx_set_text(jsonx_set(body, "files", json_object_new_object()), "ca.pem", "no PEM");

    struct fault fault;
    static const struct config config = { .mqtt.tcp = { "mqtt.tcp", ":1883", "", 1883 } };
    struct adm_app app = { .config = &config };
    struct adm_reply reply = { 0 };
    struct adm_request request = { .app = &app, .body = body };
    if (adm_mosquitto_routes[0].handle(&request, &reply, &fault))
        fuzz_check_json(reply.json);
    else
        fuzz_check_fault(&fault);
    json_object_put(reply.json);
    json_object_put(body);
}

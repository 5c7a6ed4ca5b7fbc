#include "proto-ipc/rpc/message.h"

#include "common/base/mem.h"
#include "common/text/jsonx.h"

char *ipc_url(const char *path)
{
    return mem_printf("ipc://%s", path);
}

static struct json_object *envelope_new(const char *key, struct json_object *content)
{
    struct json_object *message = json_object_new_object();
    jsonx_set_int(message, "version", IPC_VERSION);
    jsonx_set(message, key, content ? content : json_object_new_object());
    return message;
}

struct json_object *ipc_request_new(const char *command, struct json_object *args)
{
    struct json_object *message = envelope_new("args", args);
    jsonx_set_text(message, "command", command);
    return message;
}

struct json_object *ipc_result_new(struct json_object *result)
{
    return envelope_new("result", result);
}

struct json_object *ipc_error_new(const struct fault *fault)
{
    struct json_object *error = json_object_new_object();
    jsonx_set_text(error, "code", fault_code_name(fault->code));
    jsonx_set_text(error, "message", fault->message);
    return envelope_new("error", error);
}

static bool check_version(struct json_object *message, struct fault *fault)
{
    uint64_t version = 0;
    if (!jsonx_expect(message, json_type_object, "message", fault) ||
        !jsonx_require(message, "version", fault) ||
        !jsonx_read_uint(message, "version", 0, INT64_MAX, &version, fault))
        return false;
    if (version != IPC_VERSION)
        return fault_set(
            fault, FAULT_UNAVAILABLE,
            "IPC version %llu is not %d: restart brokerd and adminsrv from one release",
            (unsigned long long)version, IPC_VERSION);
    return true;
}

struct json_object *ipc_request_read(struct bytes text, const char **command,
                                     struct json_object **args, struct fault *fault)
{
    struct json_object *message = jsonx_parse(text, fault);
    *args = NULL;
    if (!message || !check_version(message, fault) || !jsonx_require(message, "command", fault) ||
        !jsonx_read_text(message, "command", command, fault) ||
        !jsonx_read_object(message, "args", args, fault)) {
        json_object_put(message);
        return NULL;
    }
    if (!*args)
        *args = jsonx_set(message, "args", json_object_new_object());
    return message;
}

static bool check_no_error(struct json_object *message, struct fault *fault)
{
    struct json_object *error = NULL;
    const char *code = "";
    const char *text = "";
    if (!jsonx_read_object(message, "error", &error, fault) ||
        !jsonx_read_text(error, "code", &code, fault) ||
        !jsonx_read_text(error, "message", &text, fault))
        return false;
    return !error || fault_set(fault, fault_code_from_name(code), "%s", text);
}

struct json_object *ipc_reply_read(struct bytes text, struct fault *fault)
{
    struct json_object *message = jsonx_parse(text, fault);
    struct json_object *result = NULL;
    if (message && check_version(message, fault) && check_no_error(message, fault) &&
        jsonx_require(message, "result", fault))
        result = json_object_get(jsonx_get(message, "result"));
    json_object_put(message);
    return result;
}

nng_msg *ipc_encode(struct json_object *message, struct fault *fault)
{
    struct bytes text = jsonx_print(message);
    nng_msg *encoded = NULL;
    if (text.len > IPC_MAX_MESSAGE_BYTES)
        fault_format(fault, FAULT_TOO_LARGE,
                     "%zu bytes are more than the %d that brokerd and adminsrv exchange at once",
                     text.len, IPC_MAX_MESSAGE_BYTES);
    else if (ipc_check(nng_msg_alloc(&encoded, text.len), "IPC message", fault))
        bytes_put(nng_msg_body(encoded), text);
    json_object_put(message);
    return encoded;
}

bool ipc_check(int status, const char *subject, struct fault *fault)
{
    return status == 0 ||
           fault_set(fault, FAULT_UNAVAILABLE, "%s: %s", subject, nng_strerror(status));
}

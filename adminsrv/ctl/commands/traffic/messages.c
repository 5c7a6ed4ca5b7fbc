/* Publishing and watching, and the messages that the broker holds. */
#include <stdio.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/traffic/tables.h"
#include "adminsrv/ctl/rest/request.h"
#include "adminsrv/ctl/rest/runners.h"

enum { LISTED_PAYLOAD_BYTES = 60, WHOLE_PAYLOAD_BYTES = 1 << 20 };

static void set_properties(struct ctl_call *call)
{
    struct json_object *properties =
        jsonx_set(call->fields, "properties", json_object_new_object());
    if (ctl_given(call, "expiry"))
        jsonx_set_int(properties, "messageExpiryInterval", ctl_number(call->options, "expiry"));
    if (ctl_given(call, "content-type"))
        jsonx_set_text(properties, "contentType", ctl_text(call->options, "content-type"));
}

static bool run_publish(struct ctl_call *call)
{
    if (ctl_given(call, "file") == (call->operand_count == 2))
        return ctl_misuse(call, "give the payload either as an operand or with --file");
    struct buf payload = { 0 };
    buf_append(&payload, bytes_str(ctl_operand(call, 1)));
    bool ok =
        !ctl_given(call, "file") || ctl_read_file(call, ctl_text(call->options, "file"), &payload);
    jsonx_set(call->fields, "topic", json_object_new_string(call->operands[0]));
    jsonx_set_payload(call->fields, buf_bytes(&payload));
    set_properties(call);
    buf_deinit(&payload);
    return ok && ctl_change(call, "POST", call->fields);
}

static void print_message(struct json_object *message)
{
    struct buf payload = { 0 };
    ctl_format_field(&payload, message, "payload");
    ctl_say("%s %s %.*s", ctl_text(message, "time"), ctl_text(message, "topic"),
            BYTES_ARG(payload));
    buf_deinit(&payload);
}

static bool on_message(struct ctl_call *call, const char *name, struct json_object *message)
{
    if (strcmp(name, "skipped") == 0)
        ctl_warn("%s messages came too fast to show", ctl_text(message, "count"));
    if (*name)
        return true;
    (call->json ? ctl_print_json : print_message)(message);
    if (ctl_given(call, "count"))
        jsonx_set_int(call->options, "count", ctl_number(call->options, "count") - 1);
    return fflush(stdout) == 0 &&
           (!ctl_given(call, "count") || ctl_number(call->options, "count") > 0);
}

/* People get a glimpse of each payload, and scripts all that the API gives. */
static void limit_payloads(struct ctl_call *call)
{
    if (!ctl_given(call, "bytes"))
        jsonx_set_int(call->fields, "maxPayload",
                      call->json ? WHOLE_PAYLOAD_BYTES : LISTED_PAYLOAD_BYTES);
}

static void set_filter(struct ctl_call *call)
{
    if (call->operand_count)
        jsonx_set(call->fields, "filter", json_object_new_string(call->operands[0]));
}

static bool run_watch(struct ctl_call *call)
{
    if (ctl_given(call, "count") && ctl_number(call->options, "count") == 0)
        return ctl_misuse(call, "--count must be at least 1");
    set_filter(call);
    if (call->json)
        limit_payloads(call);
    return ctl_request_events(call, call->command->path, on_message);
}

static bool run_list(struct ctl_call *call)
{
    set_filter(call);
    limit_payloads(call);
    return ctl_run_list(call);
}

static bool run_retained_delete(struct ctl_call *call)
{
    set_filter(call);
    struct json_object *reply;
    bool ok = ctl_request(call, "DELETE", call->command->path, NULL, &reply);
    if (reply)
        ctl_print_value(call, call->json ? reply : jsonx_get(reply, "count"));
    json_object_put(reply);
    return ok;
}

#define BYTES_OPTION "--bytes N", CTL_NUMBER, "maxPayload", "how much of each payload to show"

static const struct ctl_option publish_options[] = {
    { "--file FILE", CTL_TEXT, NULL, "the payload, byte for byte; - for standard input" },
    { "--qos N", CTL_NUMBER, "qos", "0 (the default), 1 or 2" },
    { "--retain", CTL_SWITCH, "retain", "keep it for later subscribers" },
    { "--expiry SECONDS", CTL_NUMBER, NULL, "drop it if it is not delivered by then" },
    { "--content-type TYPE", CTL_TEXT, NULL, "for MQTT 5.0 receivers" },
    { 0 },
};

static const struct ctl_option watch_options[] = {
    { "--count N", CTL_NUMBER, NULL, "end after N messages" },
    { BYTES_OPTION },
    { 0 },
};

static const struct ctl_option list_options[] = {
    { BYTES_OPTION }, { CTL_SEARCH_OPTION }, { CTL_LIMIT_OPTION }, { 0 }
};

static const struct ctl_option delete_options[] = {
    { "--dry-run", CTL_SWITCH, "dryRun", "only print how many would go" },
    { 0 },
};

static const struct ctl_column retained_columns[] = {
    { "TOPIC", "topic" },       { "QOS", "qos" },         { "WRITER", "clientId" },
    { "AGE(S)", "ageSeconds" }, { "PAYLOAD", "payload" }, { 0 },
};

static const struct ctl_column delayed_columns[] = {
    { "ID", "id" }, { "TOPIC", "topic" }, { "LEFT(S)", "secondsLeft" }, { "PAYLOAD", "payload" },
    { 0 },
};

const struct ctl_command ctl_message_commands[] = {
    {
        .name = "publish",
        .operands = "TOPIC [PAYLOAD]",
        .summary = "Publish a message",
        .example = "publish sensor-42/interval 60 --qos 1 --retain",
        .options = publish_options,
        .run = run_publish,
        .path = "publish",
    },
    {
        .name = "watch",
        .operands = "FILTER",
        .summary = "Print messages as they pass",
        .example = "watch 'sensor-42/#'",
        .options = watch_options,
        .run = run_watch,
        .path = "watch",
    },
    {
        .name = "retained list",
        .operands = "[FILTER]",
        .summary = "List retained messages",
        .example = "retained list 'sensor-42/#'",
        .options = list_options,
        .run = run_list,
        .path = "retained",
        .columns = retained_columns,
    },
    {
        .name = "retained delete",
        .operands = "FILTER",
        .summary = "Delete the retained messages that match",
        .example = "retained delete 'old/#' --dry-run",
        .options = delete_options,
        .run = run_retained_delete,
        .path = "retained",
    },
    {
        .name = "delayed list",
        .summary = "List delayed messages",
        .example = "delayed list",
        .options = list_options,
        .run = run_list,
        .path = "delayed",
        .columns = delayed_columns,
    },
    {
        .name = "delayed delete",
        .operands = "ID",
        .summary = "Cancel a delayed message",
        .example = "delayed delete 17",
        .run = ctl_run_delete,
        .path = "delayed/{}",
    },
    {
        .name = "delayed clear",
        .summary = "Cancel all delayed messages",
        .example = "delayed clear",
        .run = ctl_run_delete,
        .path = "delayed",
    },
    { 0 },
};

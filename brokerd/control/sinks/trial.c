#include "brokerd/control/sinks/trial.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/sinks/errand.h"
#include "brokerd/control/sinks/sample.h"
#include "brokerd/sink/republish.h"
#include "brokerd/sink/target/kinds.h"
#include "brokerd/sink/target/statement.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/model/base/model.h"
#include "proto-ipc/query/evaluate.h"
#include "proto-ipc/query/translate.h"

enum { SHOWN_VALUE_BYTES = 4 << 10, SHOWN_BODY_BYTES = 64 << 10 };

struct trial {
    struct bk_errand errand;
    struct json_object *args;
    bool sends;
    bool creates_table;
    const struct sink_config *config; /* NULL for a rule alone */
    struct query rule;
    struct bk_sample sample;
    struct bk_output output;
    struct json_object *result;
    bool has_output;
};

static void set_outcome(struct trial *trial, const char *outcome, const char *detail)
{
    jsonx_set_text(trial->result, "outcome", outcome);
    jsonx_set_text(trial->result, "detail", detail);
}

static void set_head(struct json_object *object, const char *key, struct bytes text, size_t size)
{
    struct buf shown = { 0 };
    shown.len = bytes_copy_text((char *)buf_reserve(&shown, size), size, text);
    buf_append(&shown, text.len >= size ? BYTES("\u2026") : BYTES(""));
    jsonx_set_bytes(object, key, buf_bytes(&shown));
    buf_deinit(&shown);
}

static struct json_object *row_to_json(const struct query_row *row)
{
    static const char *const types[] = {
        [QUERY_NULL] = "null",   [QUERY_BOOLEAN] = "boolean", [QUERY_NUMBER] = "number",
        [QUERY_TEXT] = "text",   [QUERY_TIME] = "time",       [QUERY_JSON] = "json",
        [QUERY_BYTES] = "bytes",
    };
    struct json_object *columns = json_object_new_array();
    for (size_t i = 0; i < row->query->column_count; i++) {
        struct json_object *column = json_object_new_object();
        struct buf json = { 0 };
        query_put_json(&json, row->values[i]);
        jsonx_set_text(column, "name", row->query->columns[i].name);
        jsonx_set_text(column, "type", types[row->values[i].type]);
        set_head(column, "value", buf_bytes(&json), SHOWN_VALUE_BYTES);
        json_object_array_add(columns, column);
        buf_deinit(&json);
    }
    return columns;
}

/* The address only in a preview, whose secrets are still masked. */
static void show_output(struct trial *trial)
{
    const struct bk_output *output = &trial->output;
    struct buf body = { 0 };
    if (trial->config->http)
        bk_output_join(trial->config->http, &output, 1, &body);
    else
        buf_append(&body, buf_bytes(&output->body));
    set_head(trial->result, "body", buf_bytes(&body), SHOWN_BODY_BYTES);
    if (!trial->sends)
        jsonx_set_text(trial->result, "address", (const char *)output->address.ptr);
    buf_deinit(&body);
}

static void send_output(struct trial *trial, const char *setup)
{
    static const atomic_bool never = false;
    const struct bk_target_type *type = bk_target_type_of(trial->config->kind);
    const struct bk_output *row = &trial->output;
    struct bk_batch batch = { &row, 1, .is_trial = true, .setup = setup };
    struct fault why;
    void *target = type->open((struct bk_target_setup){ trial->config, &never, NULL }, &why);
    enum bk_send_outcome outcome = target ? type->send(target, &batch, &why) : BK_SEND_UNAVAILABLE;
    if (target)
        type->close(target);
    if (outcome == BK_SEND_TAKEN)
        set_outcome(trial, "taken", "");
    else
        set_outcome(trial, outcome == BK_SEND_REJECTED ? "rejected" : "failed", why.message);
}

static void use_row(struct trial *trial, const struct query_row *row)
{
    const struct sink_config *config = trial->config;
    struct fault why;
    jsonx_set(trial->result, "row", row_to_json(row));
    set_outcome(trial, "row", "");
    if (!config)
        return;
    trial->has_output = bk_output_make(config, &trial->sample.message, row, &trial->output, &why);
    if (!trial->has_output) {
        set_outcome(trial, "rejected", why.message);
        return;
    }
    char *create =
        config->postgres || config->mysql ? bk_statement_create_table(config, row) : NULL;
    if (create)
        jsonx_set_text(trial->result, "createTable", create);
    else
        show_output(trial);
    if (trial->sends && !config->publish)
        send_output(trial, trial->creates_table ? create : NULL);
    free(create);
}

static void evaluate(struct trial *trial, const struct query *query)
{
    bool matches = false;
    for (size_t i = 0; i < query->filters.count; i++)
        matches |= topic_matches(bytes_str(query->filters.items[i]), trial->sample.message.topic);
    if (!matches) {
        set_outcome(trial, "unmatched", "");
        return;
    }
    struct fault why;
    struct query_row row;
    struct query_evaluator *evaluator = query_evaluator_new(query, &why);
    enum query_outcome outcome =
        evaluator ? query_evaluate(evaluator, &trial->sample.message, &row, &why) : QUERY_FAILED;
    if (outcome == QUERY_ROW)
        use_row(trial, &row);
    else if (outcome == QUERY_NO_ROW)
        set_outcome(trial, "filtered", "");
    else
        set_outcome(trial, "rejected", why.message);
    query_evaluator_free(evaluator);
}

/* A preview takes a rule without a target, as the editor has it at first. */
static bool read_sink(struct trial *trial, struct fault *fault)
{
    struct json_object *sink = NULL;
    const char *sql = "";
    if (!jsonx_require(trial->args, "sink", fault) ||
        !jsonx_read_object(trial->args, "sink", &sink, fault))
        return false;
    if (trial->sends || jsonx_get(sink, "kind")) {
        trial->config = model_read(&sink_schema, sink, fault);
        return trial->config != NULL;
    }
    if (!jsonx_read_text(sink, "sql", &sql, fault))
        return false;
    if (strlen(sql) > SINK_MAX_SQL_BYTES)
        return fault_set(fault, FAULT_INVALID_INPUT, "sql: must be at most %d bytes long",
                         SINK_MAX_SQL_BYTES);
    return query_translate(&trial->rule, sql, fault) || fault_within(fault, "sql: ");
}

static struct json_object *run(struct bk_errand *errand, struct fault *fault)
{
    struct trial *trial = CONTAINER_OF(errand, struct trial, errand);
    struct json_object *message = NULL;
    if (!read_sink(trial, fault) ||
        !jsonx_read_bool(trial->args, "createTable", &trial->creates_table, fault) ||
        (trial->sends && !jsonx_require(trial->args, "message", fault)) ||
        !jsonx_read_object(trial->args, "message", &message, fault))
        return NULL;
    if (message && !bk_sample_read(&trial->sample, message, fault)) {
        fault_prepend(fault, "message.");
        return NULL;
    }
    const struct query *query = trial->config ? &trial->config->query : &trial->rule;
    trial->result = json_object_new_object();
    struct json_object *filters = jsonx_set(trial->result, "filters", json_object_new_array());
    for (size_t i = 0; i < query->filters.count; i++)
        json_object_array_add(filters, json_object_new_string(query->filters.items[i]));
    set_outcome(trial, "valid", "");
    if (message)
        evaluate(trial, query);
    return trial->result;
}

static void finish(struct bk_errand *errand, struct bk_broker *broker, struct json_object *result)
{
    (void)result;
    struct trial *trial = CONTAINER_OF(errand, struct trial, errand);
    if (broker && trial->has_output && trial->config->publish) {
        struct bk_content content = bk_republish_content(trial->config->publish, &trial->output);
        const char *refusal = bk_republish_refusal(broker->core, &content);
        if (refusal || trial->sends)
            set_outcome(trial, refusal ? "rejected" : "taken", refusal ? refusal : "");
    }
    bk_output_deinit(&trial->output);
    bk_sample_deinit(&trial->sample);
    query_deinit(&trial->rule);
    model_unref(trial->config);
    free(trial);
}

static void start(struct bk_broker *broker, struct json_object *args, struct ipc_call *call,
                  bool sends)
{
    struct trial *trial = mem_alloc(sizeof *trial);
    *trial = (struct trial){ { run, finish, .is_slow = sends }, args, .sends = sends };
    bk_errand_start(broker, &trial->errand, call);
}

void bk_command_sinks_preview(struct bk_broker *broker, struct json_object *args,
                              struct ipc_call *call)
{
    start(broker, args, call, false);
}

void bk_command_sinks_test(struct bk_broker *broker, struct json_object *args,
                           struct ipc_call *call)
{
    start(broker, args, call, true);
}

#include "proto-ipc/query/evaluate.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "proto-ipc/query/functions.h"
#include "proto-ipc/query/unescape.h"

enum { MAX_VALUE_BYTES = 2 * QUERY_MAX_PAYLOAD_BYTES + 1024, KEPT_JSON_BYTES = 64 << 10 };

struct query_evaluator {
    const struct query *query;
    sqlite3 *db;
    sqlite3_stmt *rule;
    sqlite3_stmt *is_json;
    struct query_context context;
    struct buf json;
    char digits[QUERY_MAX_COLUMNS][QUERY_NUMBER_BYTES];
};

/* The translation makes nothing else. This holds even if it were tricked. */
static int authorize(void *context, int action, const char *first, const char *function,
                     const char *database, const char *trigger)
{
    (void)context, (void)first, (void)database, (void)trigger;
    bool allowed = action == SQLITE_SELECT ||
                   (action == SQLITE_FUNCTION && function && query_may_call(function));
    return allowed ? SQLITE_OK : SQLITE_DENY;
}

static bool prepare(struct query_evaluator *evaluator)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_MEMORY | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(":memory:", &evaluator->db, flags, NULL) != SQLITE_OK)
        return false;
    sqlite3 *db = evaluator->db;
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    return sqlite3_exec(db, "PRAGMA temp_store = MEMORY", NULL, NULL, NULL) == SQLITE_OK &&
           query_add_functions(db, &evaluator->context) == SQLITE_OK &&
           sqlite3_set_authorizer(db, authorize, NULL) == SQLITE_OK &&
           sqlite3_prepare_v2(db, "SELECT json_valid(?1)", -1, &evaluator->is_json, NULL) ==
               SQLITE_OK &&
           sqlite3_prepare_v2(db, evaluator->query->sql, -1, &evaluator->rule, NULL) == SQLITE_OK;
}

struct query_evaluator *query_evaluator_new(const struct query *query, struct fault *fault)
{
    struct query_evaluator *evaluator = mem_zalloc(sizeof *evaluator);
    evaluator->query = query;
    if (prepare(evaluator))
        return evaluator;
    fault_format(fault, FAULT_INVALID_INPUT, "the rule is too complex (%s)",
                 sqlite3_errmsg(evaluator->db));
    query_evaluator_free(evaluator);
    return NULL;
}

void query_evaluator_free(struct query_evaluator *evaluator)
{
    if (!evaluator)
        return;
    sqlite3_finalize(evaluator->rule);
    sqlite3_finalize(evaluator->is_json);
    sqlite3_close(evaluator->db);
    buf_deinit(&evaluator->json);
    free(evaluator);
}

/* The payload with a NUL if it is JSON, and otherwise NULL. */
static const char *json_of(struct query_evaluator *evaluator, struct bytes payload)
{
    struct buf *json = &evaluator->json;
    if (json->cap > KEPT_JSON_BYTES)
        buf_deinit(json);
    if (bytes_starts_with(payload, BYTES("\uFEFF")))
        payload = bytes_skip(payload, 3);
    if (bytes_starts_with(payload, BYTES("{")) && !payload.ptr[payload.len - 1])
        payload.len--; /* firmware may send the NUL that ends its string */
    if (!bytes_is_text(payload))
        return NULL;
    *bytes_put(buf_reserve(json, payload.len + 1), payload) = 0;

    sqlite3_bind_text(evaluator->is_json, 1, (const char *)json->ptr, -1, SQLITE_STATIC);
    bool valid =
        sqlite3_step(evaluator->is_json) == SQLITE_ROW && sqlite3_column_int(evaluator->is_json, 0);
    sqlite3_reset(evaluator->is_json);
    if (!valid)
        return NULL;
    query_unescape_json((char *)json->ptr);
    evaluator->context.json_bytes = payload.len;
    return (const char *)json->ptr;
}

static void read_row(struct query_evaluator *evaluator, struct query_row *row)
{
    row->query = evaluator->query;
    for (size_t i = 0; i < row->query->column_count; i++) {
        struct query_value value =
            query_decode(sqlite3_column_value(evaluator->rule, (int)i), evaluator->digits[i]);
        if (value.type == QUERY_TEXT && !bytes_is_text(value.text))
            value.type = QUERY_BYTES;
        if (value.type == QUERY_TEXT && row->query->columns[i].is_time)
            value.type = QUERY_TIME;
        row->values[i] = value;
    }
}

enum query_outcome query_evaluate(struct query_evaluator *evaluator,
                                  const struct query_message *message, struct query_row *row,
                                  struct fault *fault)
{
    sqlite3_reset(evaluator->rule);
    evaluator->context = (struct query_context){ .message = message };
    if (evaluator->query->reads_json && message->payload.len > QUERY_MAX_PAYLOAD_BYTES) {
        fault_format(fault, FAULT_TOO_LARGE, QUERY_PAYLOAD_TOO_LARGE);
        return QUERY_FAILED;
    }
    if (evaluator->query->reads_json)
        sqlite3_bind_text(evaluator->rule, 1, json_of(evaluator, message->payload), -1,
                          SQLITE_STATIC);

    int status = sqlite3_step(evaluator->rule);
    if (status == SQLITE_DONE)
        return QUERY_NO_ROW;
    if (status != SQLITE_ROW) {
        fault_format(fault, FAULT_INVALID_INPUT, "%s",
                     status == SQLITE_TOOBIG ? "the rule made a text of over 2 MiB"
                                             : sqlite3_errmsg(evaluator->db));
        return QUERY_FAILED;
    }
    read_row(evaluator, row);
    return QUERY_ROW;
}

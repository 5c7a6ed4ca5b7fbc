/* A batch is one INSERT, and so one transaction. */
#include "brokerd/sink/target/postgres.h"

#include <stdlib.h>

#include "brokerd/sink/target/statement.h"
#include "brokerd/sql/postgres.h"
#include "common/base/mem.h"

struct target {
    const struct sink_config *config;
    struct bk_postgres *connection;
    char *insert;
    size_t insert_rows;
};

static void *open_target(struct bk_target_setup setup, struct fault *fault)
{
    struct bk_postgres *connection = bk_postgres_open(
        setup.config->postgres->dsn_text, (uint32_t)setup.config->timeout_s * 1000, fault);
    if (!connection)
        return NULL;
    struct target *target = mem_alloc(sizeof *target);
    *target = (struct target){ .config = setup.config, .connection = connection };
    return target;
}

static void close_target(void *context)
{
    struct target *target = context;
    bk_postgres_close(target->connection);
    free(target->insert);
    free(target);
}

/* By the SQLSTATE's class, or the whole of it. */
static enum bk_send_outcome outcome_of(const char *state)
{
    static const struct {
        const char *start;
        enum bk_send_outcome outcome;
    } states[] = {
        { "22", BK_SEND_REJECTED },    /* a value that its column cannot hold */
        { "23", BK_SEND_REJECTED },    /* a constraint */
        { "44", BK_SEND_REJECTED },    /* a view's check */
        { "54", BK_SEND_REJECTED },    /* too large for an index, say */
        { "P0", BK_SEND_REJECTED },    /* a trigger said no */
        { "08", BK_SEND_UNANSWERED },  /* the connection broke */
        { "55", BK_SEND_UNANSWERED },  /* a lock */
        { "57", BK_SEND_UNANSWERED },  /* a time-out, or the end of the backend */
        { "25", BK_SEND_UNAVAILABLE }, /* a standby, which only reads */
        { "40", BK_SEND_UNAVAILABLE }, /* a deadlock */
        { "53", BK_SEND_UNAVAILABLE }, /* a full disk */
        { "58", BK_SEND_UNAVAILABLE }, /* a failing one */
    };
    for (size_t i = 0; i < ARRAY_LEN(states); i++) {
        if (bytes_starts_with(bytes_str(state), bytes_str(states[i].start)))
            return states[i].outcome;
    }
    /* Even a missing table or right may be one that a trigger needs for this row alone. */
    return *state ? BK_SEND_DOUBTFUL : BK_SEND_UNANSWERED;
}

static bool run(struct target *target, struct bk_postgres_statement statement, struct fault *fault)
{
    struct json_object *rows = bk_postgres_run(target->connection, &statement, fault);
    bool done = rows != NULL;
    json_object_put(rows);
    return done;
}

static enum bk_send_outcome insert(struct target *target, struct bk_batch *batch,
                                   struct fault *fault)
{
    if (target->insert_rows != batch->count) {
        free(target->insert);
        target->insert = bk_statement_insert(target->config, batch->count);
        target->insert_rows = batch->count;
    }
    const char **values =
        mem_alloc(batch->count * target->config->query.column_count * sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        for (struct bytes rest = buf_bytes(&batch->rows[i]->body); rest.len;) {
            struct query_value value = bk_output_next_value(&rest);
            values[count++] = value.type == QUERY_NULL ? NULL : (const char *)value.text.ptr;
        }
    }
    struct bk_postgres_status status;
    bool done =
        run(target,
            (struct bk_postgres_statement){
                .sql = target->insert, .values = values, .value_count = count, .status = &status },
            fault);
    free((void *)values);
    if (done && status.changed_rows < batch->count)
        batch->duplicates = batch->count - (size_t)status.changed_rows;
    return done ? BK_SEND_TAKEN : outcome_of(status.state);
}

/* A trial's transaction is never committed, and ends with the connection. */
static enum bk_send_outcome send_batch(void *context, struct bk_batch *batch, struct fault *fault)
{
    if (batch->setup && !run(context, (struct bk_postgres_statement){ .sql = batch->setup }, fault))
        return BK_SEND_UNAVAILABLE;
    if (batch->is_trial && !run(context, (struct bk_postgres_statement){ .sql = "BEGIN" }, fault))
        return BK_SEND_UNAVAILABLE;
    return insert(context, batch, fault);
}

const struct bk_target_type bk_postgres_target = { .connects = true,
                                                   .undoes_trials = true,
                                                   .open = open_target,
                                                   .send = send_batch,
                                                   .close = close_target };

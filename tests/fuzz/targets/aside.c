/* A row of sinks.db, which is listed, retried and deleted. Form feeds divide the input into its
 * columns, in the table's order and without the sink. SQLite makes numbers of those that are. */
#include "brokerd/control/request/message_json.h"
#include "brokerd/sink/sender.h"
#include "common/mqtt/properties.h"
#include "common/platform/file.h"
#include "proto-ipc/model/base/model.h"
#include "tests/fuzz/fuzz.h"

enum { COLUMNS = 15, ROWS = 2, ROUNDS = 8 };

static const char sink_json[] =
    "{\"name\": \"s\", \"kind\": \"publish\", \"publish\": {\"topic\": \"out\"}, \"sql\": \"SELECT"
    " *, content_type, user_properties.name, client_attrs.a FROM '#'\"}";

static size_t sent;

STAND_IN(file_exists);
bool __wrap_file_exists(const char *path)
{
    return path != NULL;
}

STAND_IN(sqlite3_open_v2);
int __wrap_sqlite3_open_v2(const char *path, sqlite3 **db, int flags, const char *vfs)
{
    (void)path, (void)flags, (void)vfs;
    return sqlite3_open(":memory:", db);
}

static void *open_target(struct bk_target_setup setup, struct fault *fault)
{
    (void)setup, (void)fault;
    return &sent;
}

static enum bk_send_outcome send_rows(void *target, struct bk_batch *batch, struct fault *fault)
{
    (void)target, (void)fault;
    for (size_t i = 0; i < batch->count; i++, sent++) {
        struct mqtt_properties properties = { .encoded = buf_bytes(&batch->rows[i]->address) };
        fuzz_until(&properties.encoded, 0);
        REQUIRE(mqtt_check_properties(&properties, MQTT_PUBLISH).code == MQTT_SUCCESS);
        REQUIRE(bytes_is_text(buf_bytes(&batch->rows[i]->body)));
    }
    return BK_SEND_TAKEN;
}

static void close_target(void *target)
{
    (void)target;
}

/* The second row has an id of SQLite's choice. */
static int insert_rows(sqlite3 *db, void *input)
{
    sqlite3_stmt *insert = NULL;
    const char *sql = "INSERT INTO aside VALUES (?, 's', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    REQUIRE(sqlite3_prepare_v2(db, sql, -1, &insert, NULL) == SQLITE_OK);
    for (int column = 1; column <= COLUMNS; column++) {
        struct bytes value = fuzz_until(input, '\f');
        sqlite3_bind_text(insert, column, value.len ? (const char *)value.ptr : "", (int)value.len,
                          SQLITE_STATIC);
    }
    for (int row = 0; row < ROWS; row++) {
        (void)sqlite3_step(insert); /* an id that is no integer is refused */
        sqlite3_reset(insert);
        sqlite3_bind_null(insert, 1);
    }
    return sqlite3_finalize(insert);
}

static bool show(void *count, const struct bk_aside_entry *entry)
{
    const struct query_message *m = &entry->message;
    struct json_object *item = bk_message_to_json(&(struct bk_content){ .topic = m->topic,
                                                                        .payload = m->payload,
                                                                        .sender = m->client_id,
                                                                        .sender_name = m->username,
                                                                        .qos = m->qos },
                                                  8);
    jsonx_set_time(item, "time", m->utc_ms);
    jsonx_set_bytes(item, "reason", bytes_str(entry->reason));
    fuzz_check_json(item);
    json_object_put(item);
    ++*(uint64_t *)count;
    return true;
}

static uint64_t count_listed(struct bk_aside *aside)
{
    struct fault fault;
    uint64_t count = 0;
    REQUIRE(bk_aside_list(aside, 0, show, &count, &fault) && count == bk_aside_count(aside));
    return count;
}

static void retry_all(struct bk_aside *aside)
{
    static const atomic_bool never = false;
    static const struct bk_target_type type = { .open = open_target,
                                                .send = send_rows,
                                                .close = close_target };
    struct fault fault;
    int64_t count = 0;
    struct json_object *json = fuzz_json(sink_json);
    const struct sink_config *config = model_read(&sink_schema, json, &fault);
    REQUIRE(config && bk_aside_retry(aside, 0, &count, &fault));
    struct bk_sender sender = { .aside = aside, .stopping = &never };
    struct list finished = { 0 };
    bk_sender_configure(&sender, config, &type);
    for (int round = 0; round < ROUNDS; round++)
        bk_sender_run(&sender, &finished);
    REQUIRE(!bk_aside_has_retries(aside));
    bk_items_free(&finished);
    bk_sender_deinit(&sender);
    model_unref(config);
    json_object_put(json);
}

void fuzz_one(struct bytes input)
{
    struct fault fault;
    struct bk_aside_file *file = bk_aside_file_new(fuzz_scratch());
    struct bk_aside *aside = bk_aside_new(file, "s");
    REQUIRE(bk_aside_file_run(file, insert_rows, NULL, &input, &fault));
    REQUIRE(bk_aside_load(aside, &fault));
    uint64_t stored = count_listed(aside);
    sent = 0;
    retry_all(aside);
    REQUIRE(sent + count_listed(aside) <= stored);
    int64_t deleted = 0;
    REQUIRE(bk_aside_delete(aside, 0, &deleted, &fault) && !count_listed(aside));
    model_unref(aside);
    model_unref(file);
}

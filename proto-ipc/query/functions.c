#include "proto-ipc/query/functions.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/mqtt/properties.h"
#include "common/mqtt/topic.h"
#include "common/text/base64.h"

/* A blob's first byte. */
enum { TAG_BOOLEAN = 't', TAG_JSON = 'j', TAG_BYTES = 'b' };
enum { MAX_SHORT_BYTES = 256 };

#define LOW_48_BITS ((UINT64_C(1) << 48) - 1)

struct call {
    sqlite3_context *sqlite;
    struct query_context *context;
    sqlite3_value **args;
    int count;
};

static bool spend(struct call call, size_t bytes)
{
    call.context->spent_bytes += bytes < QUERY_BUDGET_BYTES ? bytes : QUERY_BUDGET_BYTES + 1;
    if (call.context->spent_bytes <= QUERY_BUDGET_BYTES)
        return true;
    sqlite3_result_error(call.sqlite, "the rule was stopped: it works through too much text", -1);
    return false;
}

static struct bytes text_of(sqlite3_value *value)
{
    const unsigned char *text = sqlite3_value_text(value);
    return bytes_of(text, (size_t)sqlite3_value_bytes(value));
}

static bool is_number(sqlite3_value *value)
{
    return sqlite3_value_type(value) == SQLITE_INTEGER || sqlite3_value_type(value) == SQLITE_FLOAT;
}

struct query_value query_decode(sqlite3_value *value, char digits[QUERY_NUMBER_BYTES])
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER) {
        (void)snprintf(digits, QUERY_NUMBER_BYTES, "%" PRId64, (int64_t)sqlite3_value_int64(value));
        return (struct query_value){ QUERY_NUMBER, bytes_str(digits) };
    }
    if (type == SQLITE_FLOAT && isfinite(sqlite3_value_double(value)))
        return (struct query_value){ QUERY_NUMBER,
                                     query_format_number(sqlite3_value_double(value), digits) };
    if (type == SQLITE_TEXT)
        return (struct query_value){ QUERY_TEXT, text_of(value) };
    if (type != SQLITE_BLOB)
        return (struct query_value){ QUERY_NULL, BYTES("") };
    const uint8_t *blob = sqlite3_value_blob(value);
    struct query_value tagged = { QUERY_BYTES,
                                  bytes_of(blob + 1, (size_t)sqlite3_value_bytes(value) - 1) };
    if (*blob != TAG_BYTES)
        tagged.type = *blob == TAG_JSON ? QUERY_JSON : QUERY_BOOLEAN;
    return tagged;
}

static void give_text(struct call call, struct bytes text)
{
    if (spend(call, text.len))
        sqlite3_result_text(call.sqlite, text.len ? (const char *)text.ptr : "", (int)text.len,
                            SQLITE_TRANSIENT);
}

static void give_unless_empty(struct call call, struct bytes text)
{
    if (text.len)
        give_text(call, text);
}

static void give_tagged(struct call call, uint8_t tag, struct bytes data)
{
    if (!spend(call, data.len))
        return;
    uint8_t *blob = mem_alloc(data.len + 1);
    *blob = tag;
    bytes_put(blob + 1, data);
    sqlite3_result_blob(call.sqlite, blob, (int)data.len + 1, free);
}

static void give_time(struct call call, double utc_ms)
{
    char text[CLOCK_TEXT_MAX];
    if (utc_ms >= 0 && utc_ms <= (double)CLOCK_LAST_MS)
        give_text(call, bytes_str(clock_format((int64_t)utc_ms, text)));
}

/* The message */

static void give_id(struct call call, const struct query_message *message)
{
    char id[33];
    (void)snprintf(id, sizeof id, "%012" PRIx64 "%012" PRIx64 "%08" PRIx32,
                   (uint64_t)message->utc_ms & LOW_48_BITS, message->serial & LOW_48_BITS,
                   (uint32_t)(message->broker_id >> 16));
    give_text(call, bytes_str(id));
}

static void give_payload(struct call call, enum query_field which, struct bytes payload)
{
    if (payload.len > QUERY_MAX_PAYLOAD_BYTES)
        sqlite3_result_error(call.sqlite, QUERY_PAYLOAD_TOO_LARGE, -1);
    else if (which != QUERY_FIELD_PAYLOAD_BYTES && bytes_is_text(payload))
        give_text(call, payload);
    else if (which != QUERY_FIELD_PAYLOAD_TEXT)
        give_tagged(call, TAG_BYTES, payload);
    else
        spend(call, payload.len);
}

static void give_content_type(struct call call, struct bytes properties)
{
    struct mqtt_property property;
    if (!spend(call, properties.len))
        return;
    while (mqtt_property_next(&properties, &property)) {
        if (property.id == MQTT_PROP_CONTENT_TYPE) {
            give_text(call, property.value);
            return;
        }
    }
}

static void field(struct call call)
{
    const struct query_message *message = call.context->message;
    enum query_field which = (enum query_field)sqlite3_value_int(call.args[0]);
    if (which == QUERY_FIELD_ID)
        give_id(call, message);
    else if (which == QUERY_FIELD_TIME)
        give_time(call, (double)message->utc_ms);
    else if (which == QUERY_FIELD_TIMESTAMP)
        sqlite3_result_int64(call.sqlite, message->utc_ms);
    else if (which == QUERY_FIELD_TOPIC)
        give_text(call, message->topic);
    else if (which == QUERY_FIELD_CLIENT_ID)
        give_unless_empty(call, message->client_id);
    else if (which == QUERY_FIELD_USERNAME)
        give_unless_empty(call, message->username);
    else if (which == QUERY_FIELD_QOS)
        sqlite3_result_int(call.sqlite, message->qos);
    else if (which == QUERY_FIELD_RETAIN)
        sqlite3_result_int(call.sqlite, message->retain);
    else if (which == QUERY_FIELD_CONTENT_TYPE)
        give_content_type(call, message->properties);
    else
        give_payload(call, which, message->payload);
}

/* From json_type() and json_extract(), each of which has searched the parsed payload. */
static void member(struct call call)
{
    struct bytes type = text_of(call.args[0]);
    if (!spend(call, call.context->json_bytes / 2))
        return;
    if (bytes_equal(type, BYTES("true")) || bytes_equal(type, BYTES("false")))
        give_tagged(call, TAG_BOOLEAN, type);
    else if (bytes_equal(type, BYTES("object")) || bytes_equal(type, BYTES("array")))
        give_tagged(call, TAG_JSON, text_of(call.args[1]));
    else if (bytes_equal(type, BYTES("text")))
        give_text(call, text_of(call.args[1]));
    else
        sqlite3_result_value(call.sqlite, call.args[1]);
}

static void give_property(struct call call, struct bytes properties)
{
    struct mqtt_property found;
    if (spend(call, properties.len) &&
        mqtt_find_user_property(properties, text_of(call.args[0]), &found))
        give_text(call, found.value);
}

static void user_property(struct call call)
{
    give_property(call, call.context->message->properties);
}

static void attribute(struct call call)
{
    give_property(call, call.context->message->attributes);
}

/* Counts from 1. Past the last there is none. */
static void give_part(struct call call, struct bytes text, struct bytes separator, int64_t number)
{
    for (size_t start = 0, at = 0; number > 0 && at <= text.len;) {
        bool ends =
            at == text.len || (separator.len && bytes_starts_with(bytes_skip(text, at), separator));
        if (ends && --number == 0)
            give_text(call, bytes_of(text.ptr + start, at - start));
        at += ends && separator.len ? separator.len : 1;
        start = ends ? at : start;
    }
}

static void topic_level(struct call call)
{
    struct bytes topic = call.context->message->topic;
    if (spend(call, topic.len))
        give_part(call, topic, BYTES("/"), sqlite3_value_int64(call.args[0]));
}

/* Types */

static void boolean(struct call call)
{
    give_tagged(call, TAG_BOOLEAN,
                sqlite3_value_int(call.args[0]) ? BYTES("true") : BYTES("false"));
}

static void truth(struct call call)
{
    char digits[QUERY_NUMBER_BYTES];
    if (is_number(call.args[0])) {
        sqlite3_result_int(call.sqlite, sqlite3_value_double(call.args[0]) != 0);
        return;
    }
    struct query_value value = query_decode(call.args[0], digits);
    if (value.type == QUERY_BOOLEAN)
        sqlite3_result_int(call.sqlite, bytes_equal(value.text, BYTES("true")));
}

static void number(struct call call)
{
    if (is_number(call.args[0]))
        sqlite3_result_value(call.sqlite, call.args[0]);
}

static void text(struct call call)
{
    char digits[QUERY_NUMBER_BYTES];
    struct query_value value = query_decode(call.args[0], digits);
    if (value.type != QUERY_NULL && value.type != QUERY_BYTES)
        give_text(call, value.text);
}

/* An untagged blob, for a function that takes one. */
static void bytes(struct call call)
{
    char digits[QUERY_NUMBER_BYTES];
    struct bytes data = query_decode(call.args[0], digits).text;
    if (spend(call, data.len))
        sqlite3_result_blob(call.sqlite, data.ptr, (int)data.len, SQLITE_TRANSIENT);
}

/* What is searched for: a search takes the product of the two lengths. */
static void short_text(struct call call)
{
    if (text_of(call.args[0]).len > MAX_SHORT_BYTES)
        sqlite3_result_error(call.sqlite, "a pattern or a replacement is over 256 bytes long", -1);
    else
        sqlite3_result_value(call.sqlite, call.args[0]);
}

static void to_number(struct call call)
{
    if (sqlite3_value_type(call.args[0]) == SQLITE_BLOB) {
        truth(call);
        return;
    }
    /* Converts a text only if the whole of it is a number. */
    sqlite3_value *copy = mem_checked(sqlite3_value_dup(call.args[0]));
    sqlite3_value_numeric_type(copy);
    if (is_number(copy))
        sqlite3_result_value(call.sqlite, copy);
    sqlite3_value_free(copy);
}

static void compare(struct call call)
{
    sqlite3_value *a = call.args[0];
    sqlite3_value *b = call.args[1];
    int types[] = { sqlite3_value_type(a), sqlite3_value_type(b) };
    if (types[0] == SQLITE_TEXT && types[1] == SQLITE_TEXT)
        sqlite3_result_int(call.sqlite, bytes_compare(text_of(a), text_of(b)));
    else if (types[0] == SQLITE_INTEGER && types[1] == SQLITE_INTEGER)
        sqlite3_result_int(call.sqlite, (sqlite3_value_int64(a) > sqlite3_value_int64(b)) -
                                            (sqlite3_value_int64(a) < sqlite3_value_int64(b)));
    else if (is_number(a) && is_number(b))
        sqlite3_result_int(call.sqlite, (sqlite3_value_double(a) > sqlite3_value_double(b)) -
                                            (sqlite3_value_double(a) < sqlite3_value_double(b)));
}

/* Others */

static void modulo(struct call call)
{
    bool whole = sqlite3_value_type(call.args[0]) == SQLITE_INTEGER &&
                 sqlite3_value_type(call.args[1]) == SQLITE_INTEGER;
    int64_t divisor = sqlite3_value_int64(call.args[1]);
    if (whole && divisor > 0)
        sqlite3_result_int64(call.sqlite, sqlite3_value_int64(call.args[0]) % divisor);
    else /* not a number, after a division by 0, becomes NULL */
        sqlite3_result_double(call.sqlite, fmod(sqlite3_value_double(call.args[0]),
                                                sqlite3_value_double(call.args[1])));
}

static void join_texts(struct call call)
{
    struct buf joined = { 0 };
    for (int i = 0; i < call.count; i++)
        buf_append(&joined, text_of(call.args[i]));
    give_text(call, buf_bytes(&joined));
    buf_deinit(&joined);
}

static void split_part(struct call call)
{
    give_part(call, text_of(call.args[0]), text_of(call.args[1]),
              sqlite3_value_int64(call.args[2]));
}

static void is_like(struct call call)
{
    struct bytes subject = text_of(call.args[0]);
    struct bytes pattern = text_of(call.args[1]);
    bool is_short = pattern.len <= MAX_SHORT_BYTES;
    size_t tries = bytes_has(pattern, '%') ? subject.len : 1;
    if (spend(call, is_short ? tries * pattern.len : SIZE_MAX))
        sqlite3_result_int(call.sqlite, sqlite3_strlike((const char *)pattern.ptr,
                                                        (const char *)subject.ptr, '\\') == 0);
}

static void matches(struct call call)
{
    struct bytes topic = text_of(call.args[0]);
    struct bytes filter = text_of(call.args[1]);
    sqlite3_result_int(call.sqlite, topic_name_valid(topic) && topic_filter_valid(filter) &&
                                        topic_matches(filter, topic));
}

static void encode_base64(struct call call)
{
    const void *data = sqlite3_value_blob(call.args[0]);
    char *encoded = base64_encode(bytes_of(data, (size_t)sqlite3_value_bytes(call.args[0])));
    give_text(call, bytes_str(encoded));
    free(encoded);
}

static void to_time(struct call call)
{
    give_time(call, sqlite3_value_double(call.args[0]));
}

static const struct function {
    const char *name;
    void (*run)(struct call call);
} functions[] = {
    { "field", field },
    { "member", member },
    { "user_property", user_property },
    { "attribute", attribute },
    { "topic_level", topic_level },
    { "boolean", boolean },
    { "truth", truth },
    { "number", number },
    { "text", text },
    { "bytes", bytes },
    { "short", short_text },
    { "to_number", to_number },
    { "compare", compare },
    { "modulo", modulo },
    { "join_texts", join_texts },
    { "split_part", split_part },
    { "is_like", is_like },
    { "topic_matches", matches },
    { "base64_encode", encode_base64 },
    { "to_time", to_time },
};

bool query_may_call(const char *name)
{
    static const char *const built_in[] = {
        "abs",      "ceil",         "coalesce",  "exp",        "floor",   "hex",   "iif",
        "instr",    "json_extract", "json_type", "json_valid", "length",  "ln",    "lower",
        "max",      "min",          "nullif",    "power",      "replace", "round", "sqrt",
        "strftime", "substr",       "trim",      "upper",
    };
    bool known = false;
    for (size_t i = 0; i < ARRAY_LEN(built_in); i++)
        known |= strcmp(name, built_in[i]) == 0;
    for (size_t i = 0; i < ARRAY_LEN(functions); i++)
        known |= strcmp(name, functions[i].name) == 0;
    return known;
}

struct binding {
    const struct function *function;
    struct query_context *context;
};

/* Each gives NULL if any argument is. A missing member has been searched for all the same. */
static void dispatch(sqlite3_context *sqlite, int count, sqlite3_value **args)
{
    const struct binding *binding = sqlite3_user_data(sqlite);
    for (int i = 0; i < count && binding->function->run != member; i++) {
        if (sqlite3_value_type(args[i]) == SQLITE_NULL)
            return;
    }
    binding->function->run((struct call){ sqlite, binding->context, args, count });
}

int query_add_functions(sqlite3 *db, struct query_context *context)
{
    int status = SQLITE_OK;
    for (size_t i = 0; status == SQLITE_OK && i < ARRAY_LEN(functions); i++) {
        struct binding *binding = mem_alloc(sizeof *binding);
        *binding = (struct binding){ &functions[i], context };
        status = sqlite3_create_function_v2(db, functions[i].name, -1, SQLITE_UTF8, binding,
                                            dispatch, NULL, NULL, free);
    }
    return status;
}

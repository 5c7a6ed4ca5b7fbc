/* What an administrator writes or may edit: config.json, the environment, cluster.json, users.json,
 * and the small languages inside them. */
#include <uv.h>

#include "brokerd/cluster/base/marker.h"
#include "common/base/clock.h"
#include "common/config/config.h"
#include "common/config/config_file.h"
#include "common/platform/file.h"
#include "common/text/base64.h"
#include "common/text/text.h"
#include "proto-ipc/model/auth/auth.h"
#include "proto-ipc/model/auth/auth_mask.h"
#include "proto-ipc/model/auth/postgres_url.h"
#include "tests/fuzz/documents.h"
#include "tests/fuzz/fuzz.h"

static struct bytes config_text;
static struct bytes other_text;

STAND_IN(file_read);
bool __wrap_file_read(const char *path, size_t max_size, struct buf *out, struct fault *fault)
{
    (void)max_size, (void)fault;
    buf_append(out, strstr(path, "config.json") ? config_text : other_text);
    *buf_reserve(out, 1) = 0;
    return true;
}

static struct buf variables; /* uv_env_item_t */

STAND_IN(uv_os_environ);
int __wrap_uv_os_environ(uv_env_item_t **items, int *count)
{
    *items = BUF_ITEMS(&variables, uv_env_item_t);
    *count = (int)BUF_COUNT(&variables, uv_env_item_t);
    return 0;
}

STAND_IN(uv_os_free_environ);
void __wrap_uv_os_free_environ(uv_env_item_t *items, int count)
{
    (void)items, (void)count;
}

STAND_IN(uv_os_getenv);
int __wrap_uv_os_getenv(const char *name, char *out, size_t *size)
{
    for (size_t i = 0; i < BUF_COUNT(&variables, uv_env_item_t); i++) {
        const uv_env_item_t *item = &BUF_ITEMS(&variables, uv_env_item_t)[i];
        if (strcmp(item->name, name) != 0)
            continue;
        size_t len = strlen(item->value);
        bool fits = len < *size;
        if (fits)
            memcpy(out, item->value, len + 1);
        *size = len + !fits;
        return fits ? 0 : UV_ENOBUFS;
    }
    return UV_ENOENT;
}

static void config(struct bytes input)
{
    struct fault fault;
    config_text = input;
    struct config *loaded = config_load("config.json", NULL, &fault);
    if (!loaded) {
        fuzz_check_fault(&fault);
        return;
    }
    REQUIRE(loaded->data_dir[0] == '/' && loaded->run_dir[0] == '/');
    REQUIRE(*loaded->auth.username && (*loaded->auth.password || *loaded->auth.password_hash));
    REQUIRE(!config_uses_tls(loaded) || (*loaded->tls.cert && *loaded->tls.key));
    config_free(loaded);
}

/* Form feeds divide the text of any file that a variable names, and then each NAME=VALUE. */
static void environment(struct bytes input)
{
    other_text = fuzz_until(&input, '\f');
    while (input.len) {
        struct bytes value = fuzz_until(&input, '\f');
        char *name = bytes_dup(fuzz_until(&value, '='));
        *BUF_PUSH(&variables, uv_env_item_t) = (uv_env_item_t){ name, bytes_dup(value) };
    }
    config(BYTES("{}"));
    for (size_t i = 0; i < BUF_COUNT(&variables, uv_env_item_t); i++) {
        free(BUF_ITEMS(&variables, uv_env_item_t)[i].name);
        free(BUF_ITEMS(&variables, uv_env_item_t)[i].value);
    }
    buf_deinit(&variables);
    other_text = BYTES("");
}

static void marker(struct bytes input)
{
    struct fault fault;
    struct bk_marker read;
    other_text = input;
    if (bk_marker_read(&(struct config){ .data_dir = "/data" }, &read, &fault))
        REQUIRE(bytes_is_text(bytes_str(read.name)) && read.id <= INT64_MAX);
    else
        fuzz_check_fault(&fault);
    bk_marker_deinit(&read);
    other_text = BYTES("");
}

/* A file that can be read can be written, and sent to a broker that had none. */
static void users(struct bytes input)
{
    struct fault fault;
    struct document empty;
    struct document document;
    document_init(&empty);
    document_init(&document);
    if (document_parse(&document, input, DOCUMENT_TO_WRITE, &fault)) {
        struct delta delta;
        delta_init(&delta);
        delta_between(&delta, &empty, &document);
        fuzz_check_change(&delta, &empty);
        delta_deinit(&delta);
        delta_between(&delta, &empty, &document);
        REQUIRE(delta_is_empty(&delta));
        delta_deinit(&delta);
    } else {
        fuzz_check_fault(&fault);
    }
    document_deinit(&empty);
    document_deinit(&document);
}

/* What is shown with its secrets masked means the same when it is sent back. */
static void check_mask(struct json_object *given, const struct auth_config *stored)
{
    struct fault fault;
    struct json_object *masked = auth_config_mask(given);
    struct json_object *shown = jsonx_copy(masked);
    auth_config_mask_url(shown);
    REQUIRE(auth_config_unmask(masked, given, &fault));
    const struct auth_config *returned = auth_config_from_json(masked, &fault);
    REQUIRE(returned && auth_config_equal(returned, stored));
    model_unref(returned);
    json_object_put(shown);
    json_object_put(masked);
}

/* mqttAuth as it is stored, and on a second line as somebody would change it. */
static void auth(struct bytes input)
{
    struct fault fault;
    struct json_object *given = jsonx_parse(fuzz_until(&input, '\n'), &fault);
    const struct auth_config *stored = given ? auth_config_from_json(given, &fault) : NULL;
    if (stored) {
        check_mask(given, stored);
        struct json_object *change = jsonx_parse(input, &fault);
        if (change && auth_config_unmask(change, given, &fault))
            model_unref(auth_config_from_json(change, &fault));
        json_object_put(change);
    } else {
        fuzz_check_fault(&fault);
    }
    model_unref(stored);
    json_object_put(given);
}

static void dsn(struct bytes input)
{
    struct fault fault;
    struct dsn parsed;
    char *text = bytes_dup(input);
    if (dsn_parse(&parsed, text, &fault)) {
        REQUIRE(!parsed.host != !parsed.socket && parsed.user && parsed.database);
        dsn_deinit(&parsed);
    } else {
        fuzz_check_fault(&fault);
    }
    free(text);
}

/* What passes has its one secret before the one @, where it can be masked. */
static void postgres_url(struct bytes input)
{
    struct fault fault;
    char *text = bytes_dup(input);
    if (!postgres_url_check(text, &fault))
        fuzz_check_fault(&fault);
    else
        REQUIRE(!bytes_starts_with(bytes_str(strchr(text, '?')), BYTES("?password=")) &&
                strchr(text, '@') == strrchr(text, '@'));
    free(text);
}

static void address(struct bytes input)
{
    char *text = bytes_dup(input);
    char shown[ADDRESS_TEXT_MAX];
    struct address parsed;
    struct address again;
    struct cidr range;
    bool is_range = cidr_parse(&range, text);
    REQUIRE(!is_range || range.bits <= 128);
    if (address_parse_ip(&parsed, text)) {
        REQUIRE(address_parse_ip(&again, address_format_ip(&parsed, shown)));
        REQUIRE(memcmp(again.ip, parsed.ip, sizeof again.ip) == 0);
        REQUIRE(!is_range || cidr_contains(&range, 1, &parsed));
    }
    free(text);
}

static void time_of_day(struct bytes input)
{
    char *text = bytes_dup(input);
    char shown[CLOCK_TEXT_MAX];
    int64_t parsed_ms;
    int64_t again_ms;
    if (clock_parse(text, &parsed_ms)) {
        REQUIRE(clock_parse(clock_format(parsed_ms, shown), &again_ms));
        /* Times outside these years are shown as their ends. */
        REQUIRE(again_ms == parsed_ms || !again_ms || strncmp(shown, "9999-12-31", 10) == 0);
    }
    free(text);
}

/* Any bytes, as JSON, as base64, and on their way into either or into a log. */
static void encodings(struct bytes input)
{
    struct fault fault;
    struct buf out = { 0 };
    struct json_object *value = jsonx_parse(input, &fault);
    if (!value)
        fuzz_check_fault(&fault);
    json_object_put(value);
    REQUIRE(base64_decode(input, &out) ? out.len <= input.len : !out.len);

    out.len = 0;
    value = json_object_new_object();
    jsonx_set_bytes(value, "text", input);
    jsonx_set_payload(value, input);
    fuzz_check_json(value);
    REQUIRE(jsonx_read_payload(value, &out, &fault) && bytes_equal(buf_bytes(&out), input));
    json_object_put(value);

    out.len = 0;
    text_escape(&out, input, true);
    REQUIRE(bytes_is_text(buf_bytes(&out)));
    for (size_t i = 0; i < out.len; i++)
        REQUIRE(out.ptr[i] >= ' ');
    buf_deinit(&out);
}

void fuzz_one(struct bytes input)
{
    static const struct fuzz_parser parsers[] = {
        { "config", config },       { "users", users },
        { "auth", auth },           { "dsn", dsn },
        { "address", address },     { "time", time_of_day },
        { "encodings", encodings }, { "environment", environment },
        { "marker", marker },       { "postgres", postgres_url },
    };
    fuzz_dispatch(input, parsers, ARRAY_LEN(parsers));
}

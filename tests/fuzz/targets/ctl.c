/* What elxmqttctl reads by itself: a backup, the files that a mosquitto.conf leads to, a
 * Mosquitto's retained messages, and its database. */
#include <curl/curl.h>
#include <ftw.h>
#include <stdio.h>
#include <uv.h>

#include "adminsrv/ctl/base/input.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/base/import_report.h"
#include "adminsrv/ctl/commands/transfer/restore.h"
#include "adminsrv/ctl/mosquitto/database.h"
#include "adminsrv/ctl/mosquitto/files.h"
#include "adminsrv/ctl/mosquitto/replay.h"
#include "common/base/clock.h"
#include "common/platform/file.h"
#include "common/platform/os.h"
#include "tests/fuzz/fuzz.h"

/* What the stand-ins have yet to hand out. */
static struct bytes unread;
static bool gathering;

STAND_IN(ctl_say);
void __wrap_ctl_say(const char *format, ...)
{
    (void)format;
}

STAND_IN(ctl_warn);
void __wrap_ctl_warn(const char *format, ...)
{
    (void)format;
}

/* Syncing would take all the time. */
STAND_IN(uv_fs_fsync);
int __wrap_uv_fs_fsync(uv_loop_t *loop, uv_fs_t *request, uv_file file, uv_fs_cb done)
{
    (void)loop, (void)file, (void)done;
    *request = (uv_fs_t){ 0 };
    return 0;
}

STAND_IN(os_sync_directory);
int __wrap_os_sync_directory(const char *path)
{
    (void)path;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type;
    return place->level ? remove(path) : 0;
}

/* A restore makes a broker's directory, or leaves nothing behind. */
static void backup(struct bytes input)
{
    char *operands[] = { file_path_join(fuzz_scratch(), "backup.tar"),
                         file_path_join(fuzz_scratch(), "restored") };
    char *config = file_path_join(operands[1], "config.json");
    struct ctl_call call = { .operands = operands,
                             .operand_count = ARRAY_LEN(operands),
                             .fields = json_object_new_object() };
    REQUIRE(file_replace(operands[0], input, &call.fault));
    if (ctl_run_restore(&call)) {
        REQUIRE(file_exists(config));
    } else {
        fuzz_check_fault(&call.fault);
        REQUIRE(remove(operands[1]) == 0);
    }
    REQUIRE(nftw(fuzz_scratch(), remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    json_object_put(call.fields);
    free(config);
    free(operands[0]);
    free(operands[1]);
}

/* Whichever file is asked for holds the input up to its next form feed. */
STAND_IN(ctl_read_file);
bool __wrap_ctl_read_file(struct ctl_call *call, const char *path, struct buf *out)
{
    if (!unread.len)
        return ctl_fail(call, "cannot read %s", path);
    buf_append(out, fuzz_until(&unread, '\f'));
    *buf_reserve(out, 1) = 0;
    return true;
}

/* While gathering, whichever directory is asked for is the scratch directory. */
__typeof__(uv_fs_scandir) __real_uv_fs_scandir;
STAND_IN(uv_fs_scandir);
int __wrap_uv_fs_scandir(uv_loop_t *loop, uv_fs_t *request, const char *path, int flags,
                         uv_fs_cb done)
{
    return __real_uv_fs_scandir(loop, request, gathering ? fuzz_scratch() : path, flags, done);
}

static void files(struct bytes input)
{
    char *operands[] = { "mosquitto.conf" };
    char *included = file_path_join(fuzz_scratch(), "more.conf");
    struct ctl_call call = { .operands = operands, .operand_count = ARRAY_LEN(operands) };
    struct json_object *body = json_object_new_object();
    struct json_object *paths = json_object_new_object();
    REQUIRE(file_replace(included, BYTES(""), &call.fault));
    unread = input;
    gathering = true;
    if (ctl_mosquitto_gather(&call, body, paths))
        fuzz_check_json(body);
    else
        fuzz_check_fault(&call.fault);
    gathering = false;
    REQUIRE(remove(included) == 0);
    json_object_put(body);
    json_object_put(paths);
    free(included);
}

/* libcurl makes no connection. The peer sends the input, so many bytes at a time, and hangs up. */
static size_t piece;

STAND_IN(curl_easy_perform);
CURLcode __wrap_curl_easy_perform(CURL *curl)
{
    (void)curl;
    return CURLE_OK;
}

STAND_IN(curl_easy_send);
CURLcode __wrap_curl_easy_send(CURL *curl, const void *data, size_t len, size_t *sent)
{
    (void)curl, (void)data;
    *sent = len;
    return CURLE_OK;
}

STAND_IN(curl_easy_recv);
CURLcode __wrap_curl_easy_recv(CURL *curl, void *out, size_t room, size_t *received)
{
    (void)curl;
    struct bytes data = fuzz_take(&unread, room < piece ? room : piece);
    bytes_put(out, data);
    *received = data.len;
    return CURLE_OK;
}

/* It stands still, so that the outcome depends on the input alone. */
STAND_IN(clock_monotonic_ms);
int64_t __wrap_clock_monotonic_ms(void)
{
    return 1000;
}

static struct json_object *fetch(struct bytes input, size_t piece_len)
{
    const struct ctl_mqtt_peer peer = { "peer.invalid:1883", false, "", "user", "password" };
    struct fault fault;
    struct ctl_replay replay;
    unread = input;
    piece = piece_len;
    if (!ctl_replay_fetch(&peer, &replay, &fault))
        fuzz_check_fault(&fault);
    struct json_object *messages = json_object_new_array();
    for (size_t i = 0; i < tree_count(&replay.messages); i++) {
        struct tree_node *node = tree_at(&replay.messages, i);
        json_object_array_add(messages,
                              ctl_retained_to_json(CONTAINER_OF(node, struct ctl_retained, node)));
    }
    ctl_replay_deinit(&replay);
    return messages;
}

static void retained(struct bytes input)
{
    struct json_object *whole = fetch(input, SIZE_MAX);
    struct json_object *cut = fetch(input, 1);
    fuzz_check_json(whole);
    REQUIRE(json_object_equal(whole, cut));
    json_object_put(whole);
    json_object_put(cut);
}

static void database(struct bytes input)
{
    struct ctl_database parsed;
    struct fault fault;
    if (!ctl_database_parse(input, &parsed, &fault))
        fuzz_check_fault(&fault);
    for (size_t i = 0; i < BUF_COUNT(&parsed.deliveries, struct ctl_saved_delivery); i++) {
        const struct ctl_saved_delivery *d =
            &BUF_ITEMS(&parsed.deliveries, struct ctl_saved_delivery)[i];
        if (!d->message)
            continue;
        REQUIRE(d->message->id == d->message_id);
        struct json_object *json = ctl_retained_to_json(&d->message->content);
        fuzz_check_json(json);
        json_object_put(json);
    }
    ctl_database_deinit(&parsed);
}

void fuzz_one(struct bytes input)
{
    static const struct fuzz_parser parsers[] = {
        { "backup", backup }, { "files", files }, { "retained", retained }, { "database", database }
    };
    fuzz_dispatch(input, parsers, ARRAY_LEN(parsers));
}

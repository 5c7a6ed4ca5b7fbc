#include "adminsrv/ctl/rest/request.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "adminsrv/ctl/rest/channel.h"
#include "adminsrv/ctl/rest/locate.h"
#include "common/base/mem.h"

enum { REPLY_TIMEOUT_S = 300, PAGE_SIZE = 1000, MAX_TRIES = 1000 };

struct ctl_connection {
    CURL *curl;
    char *socket;
};

struct exchange {
    const char *method;
    const char *path;
    struct json_object *query; /* may be NULL, like body, condition and receive */
    struct json_object *body;
    const struct bytes *csv; /* in place of body */
    const char *condition;   /* a header line, sent with the body */
    bool (*receive)(void *context, struct bytes data);
    void *context;

    CURL *curl;
    struct buf text; /* the reply, unless receive took it */
    bool stopped;
};

static bool connect_once(struct ctl_call *call)
{
    if (call->connection)
        return true;
    char *socket = ctl_locate_socket(call);
    if (!socket) {
        call->exit = CTL_EXIT_DOWN;
        return fault_within(&call->fault, "cannot find the broker: ");
    }
    call->connection = mem_alloc(sizeof *call->connection);
    *call->connection = (struct ctl_connection){ .curl = curl_easy_init(), .socket = socket };
    return true;
}

void ctl_disconnect(struct ctl_call *call)
{
    if (!call->connection)
        return;
    curl_easy_cleanup(call->connection->curl);
    free(call->connection->socket);
    free(call->connection);
    call->connection = NULL;
}

static void append_escaped(struct buf *url, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    buf_printf(url, "%s", escaped);
    curl_free(escaped);
}

static char *build_url(const struct ctl_call *call, const struct exchange *exchange)
{
    struct buf url = { 0 };
    const char *path = exchange->path;
    const char *hole = strstr(path, "{}");
    buf_printf(&url, "http://localhost/api/%.*s",
               (int)(hole ? (size_t)(hole - path) : strlen(path)), path);
    if (hole) {
        append_escaped(&url, call->operands[0]);
        buf_printf(&url, "%s", hole + 2);
    }
    if (exchange->query) {
        json_object_object_foreach (exchange->query, key, value) {
            buf_printf(&url, "%c%s=", bytes_has(buf_bytes(&url), '?') ? '&' : '?', key);
            append_escaped(&url, json_object_get_string(value));
        }
    }
    return (char *)url.ptr;
}

static bool succeeded(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status / 100 == 2;
}

static size_t on_data(char *data, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    if (exchange->receive && succeeded(exchange->curl))
        exchange->stopped = !exchange->receive(exchange->context, bytes_of(data, size * count));
    else
        buf_append(&exchange->text, bytes_of(data, size * count));
    return exchange->stopped ? 0 : size * count;
}

static CURLcode transfer(struct ctl_call *call, struct exchange *exchange)
{
    CURL *curl = exchange->curl = call->connection->curl;
    char *url = build_url(call, exchange);
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    ctl_channel_use(curl, call->connection->socket);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L); /* ".." is a valid client id */
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, exchange->receive ? 0L : (long)REPLY_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    struct curl_slist *headers = curl_slist_append(
        NULL, exchange->csv ? "Content-Type: text/csv" : "Content-Type: application/json");
    if (exchange->condition)
        headers = curl_slist_append(headers, exchange->condition);
    if (exchange->body) {
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, (const char *)jsonx_print(exchange->body).ptr);
    }
    if (exchange->csv) {
        headers = curl_slist_append(headers, "Accept: text/event-stream");
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->csv->len);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, (const char *)exchange->csv->ptr);
    }
    free(url);
    CURLcode result = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    return result;
}

static bool unreachable(struct ctl_call *call, CURLcode result)
{
    const char *why = result == CURLE_COULDNT_CONNECT ? ctl_channel_advice(call->connection->curl)
                                                      : curl_easy_strerror(result);
    call->exit = CTL_EXIT_DOWN;
    return ctl_fail(call, "adminsrv does not answer at %s: %s", call->connection->socket, why);
}

static bool refused(struct ctl_call *call, struct bytes text)
{
    struct json_object *reply = jsonx_parse(text, &call->fault);
    struct json_object *error = jsonx_get(reply, "error");
    fault_format(&call->fault, fault_code_from_name(ctl_text(error, "code")), "%s",
                 error ? ctl_text(error, "message") : "adminsrv refused without saying why");
    if (call->fault.code == FAULT_UNAVAILABLE)
        call->exit = CTL_EXIT_DOWN;
    json_object_put(reply);
    return false;
}

/* Parses the body into *reply, where that is not NULL and there is a body. */
static bool perform(struct ctl_call *call, struct exchange *exchange, struct json_object **reply)
{
    if (strstr(exchange->path, "{}") && !call->operands[0][0])
        return ctl_misuse(call, "the name or id must not be empty");
    if (!connect_once(call))
        return false;
    CURLcode result = transfer(call, exchange);
    bool ok = result == CURLE_OK || exchange->stopped || unreachable(call, result);
    ok = ok && (succeeded(exchange->curl) || refused(call, buf_bytes(&exchange->text)));
    if (ok && reply && exchange->text.len) {
        *reply = jsonx_parse(buf_bytes(&exchange->text), &call->fault);
        ok = *reply || fault_within(&call->fault, "adminsrv's reply is not JSON: ");
    }
    buf_deinit(&exchange->text);
    return ok;
}

bool ctl_request(struct ctl_call *call, const char *method, const char *path,
                 struct json_object *body, struct json_object **reply)
{
    struct exchange exchange = { .method = method, .path = path, .body = body };
    if (!body && path == call->command->path)
        exchange.query = call->fields;
    *reply = NULL;
    return perform(call, &exchange, reply);
}

/* Makes the exchange depend on the option --if-match, where that is given. */
static bool perform_import(struct ctl_call *call, struct exchange exchange,
                           struct json_object **reply)
{
    if (!ctl_given(call, "if-match"))
        return perform(call, &exchange, reply);
    /* The report of --json has it in quotes. */
    const char *tag = ctl_text(call->options, "if-match");
    tag += *tag == '"';
    size_t len = strspn(tag, "0123456789ABCDEF");
    if (!len || tag[len + (tag[len] == '"')])
        return ctl_misuse(call, "--if-match: takes the tag that --dry-run prints");
    char *condition = mem_printf("If-Match: \"%.*s\"", (int)len, tag);
    exchange.condition = condition;
    bool ok = perform(call, &exchange, reply);
    free(condition);
    return ok;
}

bool ctl_request_import(struct ctl_call *call, const char *path, struct json_object *body,
                        struct json_object **reply)
{
    *reply = NULL;
    return perform_import(call, (struct exchange){ .method = "POST", .path = path, .body = body },
                          reply);
}

static bool revise_once(struct ctl_call *call, const struct ctl_revision *revision,
                        struct json_object **reply)
{
    struct json_object *current = NULL;
    struct curl_header *tag = NULL;
    if (!perform(call, &(struct exchange){ .method = "GET", .path = revision->path }, &current))
        return false;
    curl_easy_header(call->connection->curl, "ETag", 0, CURLH_HEADER, -1, &tag);
    char *condition = tag ? mem_printf("If-Match: %s", tag->value) : NULL;
    struct exchange change = { .method = revision->method,
                               .path = revision->path,
                               .body = revision->revise(call, current, revision->context),
                               .condition = condition };
    bool ok = change.body && perform(call, &change, reply);
    json_object_put(change.body);
    json_object_put(current);
    free(condition);
    return ok;
}

bool ctl_request_revision(struct ctl_call *call, const struct ctl_revision *revision,
                          struct json_object **reply)
{
    *reply = NULL;
    /* Each refusal means that another caller got through, so there is no need to wait. */
    for (int tries = 1; !revise_once(call, revision, reply); tries++) {
        if (call->fault.code != FAULT_CHANGED || revision->once || tries == MAX_TRIES)
            return false;
    }
    return true;
}

bool ctl_request_pages(struct ctl_call *call, int64_t limit,
                       void (*page)(void *context, struct json_object *items), void *context)
{
    for (bool more = true; more && limit > 0;) {
        struct json_object *reply;
        jsonx_set_int(call->fields, "limit", limit < PAGE_SIZE ? limit : PAGE_SIZE);
        if (!ctl_request(call, "GET", call->command->path, NULL, &reply))
            return false;
        struct json_object *items = jsonx_get(reply, "items");
        page(context, items);
        limit -= (int64_t)ctl_length(items);
        more = jsonx_get(reply, "next") != NULL;
        jsonx_set_text(call->fields, "cursor", ctl_text(reply, "next"));
        json_object_put(reply);
    }
    return true;
}

bool ctl_request_body(struct ctl_call *call, const char *path,
                      bool (*receive)(void *context, struct bytes data), void *context)
{
    struct exchange exchange = {
        .method = "GET",
        .path = path,
        .query = call->fields,
        .receive = receive,
        .context = context,
    };
    return perform(call, &exchange, NULL);
}

struct event_reader {
    struct ctl_call *call;
    bool (*event)(struct ctl_call *call, const char *name, struct json_object *data);
    /* Without event, it reads those of an import. */
    void (*progress)(struct json_object *data);
    struct json_object *last;
    struct buf pending;
    char name[32];
    bool wants_more;
};

static bool take_event(struct event_reader *reader, struct json_object *data)
{
    if (reader->event)
        return reader->event(reader->call, reader->name, data);
    if (strcmp(reader->name, "progress") == 0)
        reader->progress(data);
    else
        reader->last = json_object_get(data);
    return !reader->last;
}

/* adminsrv writes each event's data on one line. */
static void read_event_line(struct event_reader *reader, struct bytes line)
{
    const struct bytes name = BYTES("event: ");
    const struct bytes data = BYTES("data: ");
    if (!line.len) {
        reader->name[0] = 0;
    } else if (bytes_starts_with(line, name)) {
        bytes_copy_text(reader->name, sizeof reader->name, bytes_skip(line, name.len));
    } else if (bytes_starts_with(line, data)) {
        struct json_object *value = jsonx_parse(bytes_skip(line, data.len), &reader->call->fault);
        reader->wants_more = !value || take_event(reader, value);
        json_object_put(value);
    }
}

static bool read_events(void *context, struct bytes data)
{
    struct event_reader *reader = context;
    while (data.len && reader->wants_more) {
        const uint8_t *end = memchr(data.ptr, '\n', data.len);
        size_t len = end ? (size_t)(end - data.ptr) : data.len;
        buf_append(&reader->pending, bytes_of(data.ptr, len));
        data = bytes_skip(data, len + (end != NULL));
        if (end) {
            read_event_line(reader, buf_bytes(&reader->pending));
            reader->pending.len = 0;
        }
    }
    return reader->wants_more;
}

bool ctl_request_events(struct ctl_call *call, const char *path,
                        bool (*event)(struct ctl_call *call, const char *name,
                                      struct json_object *data))
{
    struct event_reader reader = { .call = call, .event = event, .wants_more = true };
    bool ok = ctl_request_body(call, path, read_events, &reader);
    buf_deinit(&reader.pending);
    if (!ok || !reader.wants_more)
        return ok;
    call->exit = CTL_EXIT_DOWN;
    return ctl_fail(call, "the broker ended the stream");
}

bool ctl_request_csv_import(struct ctl_call *call, const char *path, struct bytes file,
                            void (*progress)(struct json_object *data), struct json_object **reply)
{
    struct event_reader reader = { .call = call, .progress = progress, .wants_more = true };
    struct exchange exchange = {
        .method = "POST", .path = path, .csv = &file, .receive = read_events, .context = &reader
    };
    bool ok = perform_import(call, exchange, NULL);
    buf_deinit(&reader.pending);
    *reply = reader.last;
    if (ok && !reader.last) {
        call->exit = CTL_EXIT_DOWN;
        return ctl_fail(call, "the broker ended the import without an answer");
    }
    return ok && (!jsonx_get(reader.last, "error") || refused(call, jsonx_print(reader.last)));
}

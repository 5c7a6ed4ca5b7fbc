/* Logins decided by a web service. Each worker keeps one libcurl handle, and so one connection. */
#define CURL_DISABLE_TYPECHECK /* its macros cannot call through a table */
#include <curl/curl.h>
#include <stdlib.h>

#include "brokerd/auth/grants.h"
#include "brokerd/auth/source.h"
#include "common/access/password.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/platform/library.h"
#include "common/text/jsonx.h"

#define FUNCTIONS(X)      \
    X(curl_easy_cleanup)  \
    X(curl_easy_getinfo)  \
    X(curl_easy_header)   \
    X(curl_easy_init)     \
    X(curl_easy_perform)  \
    X(curl_easy_setopt)   \
    X(curl_easy_strerror) \
    X(curl_slist_append)  \
    X(curl_slist_free_all)
LIBRARY(libcurl, FUNCTIONS);

enum { MAX_REPLY_BYTES = 1 << 20 };

enum {
    HTTP_OK = 200,
    HTTP_NO_CONTENT = 204,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_UNPROCESSABLE = 422,
    HTTP_SERVER_ERROR = 500,
};

#define PROBE_NAME "elxmqttbroker-test"

struct connection {
    CURL *curl;
    struct curl_slist *headers;
    char error[CURL_ERROR_SIZE];
    const struct bk_question *question;
    bool head_ended;
    struct buf reply;
};

/* A head begins with its status line and ends with an empty one. Trailers come here too. */
static size_t on_header(char *line, size_t size, size_t count, void *context)
{
    struct connection *connection = context;
    if (bytes_starts_with(bytes_of(line, size * count), BYTES("HTTP/")))
        connection->head_ended = false;
    else if (*line == '\r' || *line == '\n')
        connection->head_ended = true;
    return size * count;
}

static size_t on_data(char *data, size_t size, size_t count, void *context)
{
    struct connection *connection = context;
    if (connection->reply.len + size * count > MAX_REPLY_BYTES)
        return 0;
    buf_append(&connection->reply, bytes_of(data, size * count));
    return size * count;
}

/* libcurl calls this at least once a second, and gives up if it is told to. */
static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    const struct connection *connection = context;
    return connection->question->abandoned;
}

static struct curl_slist *headers_for(const struct auth_pairs *configured)
{
    struct curl_slist *list = libcurl.curl_slist_append(NULL, "Expect:");
    bool has_type = false;
    for (size_t i = 0; i < configured->count; i++) {
        const struct auth_pair *header = &configured->items[i];
        /* "Name;" is how libcurl spells an empty header. */
        char *line = mem_printf("%s%s%s", header->name, *header->value ? ": " : ";", header->value);
        list = libcurl.curl_slist_append(list, line);
        has_type |= strcasecmp(header->name, "Content-Type") == 0;
        free(line);
    }
    return has_type ? list : libcurl.curl_slist_append(list, "Content-Type: application/json");
}

static void close_connection(void *context)
{
    struct connection *connection = context;
    libcurl.curl_easy_cleanup(connection->curl);
    libcurl.curl_slist_free_all(connection->headers);
    free(connection);
}

/* Redirects are not followed and certificates are verified, both by default. */
static struct connection *connection_new(const struct auth_config *config)
{
    struct connection *connection = mem_zalloc(sizeof *connection);
    CURL *curl = libcurl.curl_easy_init();
    connection->curl = curl;
    connection->headers = headers_for(&config->http.headers);
    libcurl.curl_easy_setopt(curl, CURLOPT_URL, config->http.url);
    libcurl.curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* passwords do not follow http_proxy */
    libcurl.curl_easy_setopt(curl, CURLOPT_USERAGENT, "elxmqttbroker/" ELX_VERSION);
    libcurl.curl_easy_setopt(curl, CURLOPT_HTTPHEADER, connection->headers);
    libcurl.curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)config->timeout_ms);
    libcurl.curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl.curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, connection->error);
    libcurl.curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    libcurl.curl_easy_setopt(curl, CURLOPT_HEADERDATA, connection);
    libcurl.curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    libcurl.curl_easy_setopt(curl, CURLOPT_WRITEDATA, connection);
    libcurl.curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    libcurl.curl_easy_setopt(curl, CURLOPT_XFERINFODATA, connection);
    libcurl.curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (config->http.ca) {
        struct curl_blob ca = { config->http.ca, strlen(config->http.ca), CURL_BLOB_COPY };
        libcurl.curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &ca);
        libcurl.curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
        libcurl.curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    } else {
        libcurl.curl_easy_setopt(curl, CURLOPT_SSL_OPTIONS, (long)CURLSSLOPT_NATIVE_CA);
    }
    return connection;
}

/* libcurl holds the reply to whichever of these says where its body ends. */
static bool is_framed(CURL *curl)
{
    long version = 0;
    curl_off_t length = -1;
    struct curl_header *coding = NULL;
    libcurl.curl_easy_getinfo(curl, CURLINFO_HTTP_VERSION, &version);
    libcurl.curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    return version >= CURL_HTTP_VERSION_2_0 || length >= 0 ||
           (libcurl.curl_easy_header(curl, "Transfer-Encoding", 0, CURLH_HEADER, -1, &coding) ==
                CURLHE_OK &&
            strcasecmp(coding->value, "chunked") == 0);
}

/* libcurl reports no error if the service dies within its head, or before a body of no stated
 * length. Either would pass for an empty 200, which admits. A whole head and then a clean close is
 * a complete reply (RFC 9112, 8), unless that head promised JSON. */
static bool broke_off(const struct connection *connection, long status)
{
    char *type = NULL;
    libcurl.curl_easy_getinfo(connection->curl, CURLINFO_CONTENT_TYPE, &type);
    bool lacks_json = status == HTTP_OK && !connection->reply.len && type && strstr(type, "json");
    return !connection->head_ended || (lacks_json && !is_framed(connection->curl));
}

/* Leaves the reply's body in the connection. */
static bool post(struct connection *connection, const struct bk_login *login, long *status,
                 struct bk_verdict *verdict)
{
    char peer[ADDRESS_TEXT_MAX];
    struct json_object *body = json_object_new_object();
    jsonx_set_bytes(body, "username", login->username);
    jsonx_set_bytes(body, "password", login->password);
    jsonx_set_bytes(body, "clientid", login->client_id);
    jsonx_set_text(body, "peerhost", address_format_ip(&login->peer, peer));
    libcurl.curl_easy_setopt(connection->curl, CURLOPT_POSTFIELDS, jsonx_print(body).ptr);
    CURLcode result = libcurl.curl_easy_perform(connection->curl);
    json_object_put(body);

    libcurl.curl_easy_getinfo(connection->curl, CURLINFO_RESPONSE_CODE, status);
    if (result == CURLE_OPERATION_TIMEDOUT)
        return bk_verdict_refuse(verdict, REASON_SOURCE_TIMEOUT);
    if (result == CURLE_WRITE_ERROR)
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "the reply is longer than %d bytes", MAX_REPLY_BYTES);
    if (result == CURLE_OK && broke_off(connection, *status))
        return bk_verdict_explain(verdict, REASON_SOURCE_UNAVAILABLE, "the reply broke off");
    return result == CURLE_OK ||
           bk_verdict_explain(verdict, REASON_SOURCE_UNAVAILABLE, "%s",
                              *connection->error ? connection->error
                                                 : libcurl.curl_easy_strerror(result));
}

static bool read_decision(struct json_object *reply, struct bk_verdict *verdict)
{
    struct fault fault;
    if (!json_object_is_type(reply, json_type_object))
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "the reply is not a JSON object");
    struct bytes result = jsonx_bytes(jsonx_get(reply, "result"));
    if (bytes_equal(result, BYTES("deny")) || bytes_equal(result, BYTES("ignore")))
        return bk_verdict_refuse(verdict, REASON_SOURCE_DENIED);
    if (!bytes_equal(result, BYTES("allow")))
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "result: must be allow or deny");
    if (!bk_grants_read(reply, &verdict->acl, &fault) ||
        !bk_grants_read_time(reply, "expire_at", &verdict->expires_utc_ms, &fault))
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY, "%s", fault.message);
    return !verdict->expires_utc_ms || verdict->expires_utc_ms > clock_utc_ms() ||
           bk_verdict_explain(verdict, REASON_TOKEN_EXPIRED, "expire_at has passed");
}

static bool read_reply(long status, struct bytes body, struct bk_verdict *verdict)
{
    if (status == HTTP_NO_CONTENT || (status == HTTP_OK && !body.len))
        return true;
    if (status != HTTP_OK) {
        enum reason why =
            status >= HTTP_SERVER_ERROR ? REASON_SOURCE_UNAVAILABLE : REASON_SOURCE_BAD_REPLY;
        if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
            why = REASON_SOURCE_DENIED;
        return bk_verdict_explain(verdict, why, "the service answered HTTP %ld", status);
    }
    struct fault fault;
    struct json_object *reply = jsonx_parse(body, &fault);
    bool admits = read_decision(reply, verdict);
    json_object_put(reply);
    return admits;
}

/* The service works if it answers a made-up login, even by rejecting the request. */
static bool probe(struct connection *connection, struct bk_verdict *verdict)
{
    char password[PASSWORD_SECRET_SIZE];
    password_new_token(password);
    struct bk_login login = { .client_id = BYTES(PROBE_NAME),
                              .username = BYTES(PROBE_NAME),
                              .password = bytes_str(password) };
    address_parse_ip(&login.peer, "127.0.0.1");

    long status = 0;
    if (!post(connection, &login, &status, verdict))
        return false;
    if (status != HTTP_BAD_REQUEST && status != HTTP_UNPROCESSABLE)
        read_reply(status, buf_bytes(&connection->reply), verdict);
    if (bk_refusal_is_failure(verdict->refusal))
        return false;
    bk_verdict_deinit(verdict);
    if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
        verdict->detail = mem_printf("the service answered HTTP %ld, as it may also do if the URL "
                                     "or the headers are wrong; test a real login",
                                     status);
    return true;
}

static bool log_in(struct connection *connection, const struct bk_login *login,
                   struct bk_verdict *verdict)
{
    /* JSON could carry it only by changing it, and then other passwords would pass for it. */
    if (!bytes_is_text(login->password))
        return bk_verdict_refuse(verdict, REASON_WRONG_PASSWORD);
    long status = 0;
    verdict->name = bytes_dup(login->username);
    return post(connection, login, &status, verdict) &&
           read_reply(status, buf_bytes(&connection->reply), verdict);
}

static bool ask(const struct bk_question *question, void **kept, struct bk_verdict *verdict)
{
    if (!bk_source_load(&libcurl.library, verdict))
        return false;
    if (!*kept)
        *kept = connection_new(question->config);
    struct connection *connection = *kept;
    connection->question = question;
    bool admits = question->is_probe ? probe(connection, verdict)
                                     : log_in(connection, &question->login, verdict);
    buf_deinit(&connection->reply);
    return admits;
}

const struct bk_source_type bk_http_source = {
    .source = BK_SOURCE_HTTP,
    .workers = 32,
    .queue_per_worker = 128,
    .ask = ask,
    .close_connection = close_connection,
};

#include "brokerd/auth/source/web.h"

#include <stdlib.h>

#include "brokerd/web/curl.h"
#include "common/base/mem.h"
#include "common/platform/library.h"

#define FUNCTIONS(X)      \
    X(curl_easy_cleanup)  \
    X(curl_easy_getinfo)  \
    X(curl_easy_header)   \
    X(curl_easy_perform)  \
    X(curl_easy_setopt)   \
    X(curl_easy_strerror) \
    X(curl_slist_free_all)
LIBRARY(libcurl, FUNCTIONS);

enum { MAX_REPLY_BYTES = 1 << 20 };

struct bk_web {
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
    struct bk_web *connection = context;
    if (bytes_starts_with(bytes_of(line, size * count), BYTES("HTTP/")))
        connection->head_ended = false;
    else if (*line == '\r' || *line == '\n')
        connection->head_ended = true;
    return size * count;
}

static size_t on_data(char *data, size_t size, size_t count, void *context)
{
    struct bk_web *connection = context;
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
    const struct bk_web *connection = context;
    return connection->question->abandoned;
}

void bk_web_close(void *context)
{
    struct bk_web *connection = context;
    libcurl.curl_easy_cleanup(connection->curl);
    libcurl.curl_slist_free_all(connection->headers);
    free(connection);
}

struct bk_web *bk_web_open(const struct auth_http *server, uint32_t timeout_ms,
                           struct bk_verdict *verdict)
{
    if (!bk_source_load(&libcurl.library, verdict))
        return NULL;
    struct bk_web *connection = mem_zalloc(sizeof *connection);
    struct fault fault;
    CURL *curl = bk_curl_new(server->ca, timeout_ms, connection->error, &fault);
    if (!curl) {
        free(connection);
        bk_verdict_explain(verdict, REASON_SOURCE_UNAVAILABLE, "%s", fault.message);
        return NULL;
    }
    connection->curl = curl;
    connection->headers = bk_curl_headers(&server->headers, "application/json");
    libcurl.curl_easy_setopt(curl, CURLOPT_URL, server->url);
    libcurl.curl_easy_setopt(curl, CURLOPT_HTTPHEADER, connection->headers);
    libcurl.curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    libcurl.curl_easy_setopt(curl, CURLOPT_HEADERDATA, connection);
    libcurl.curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    libcurl.curl_easy_setopt(curl, CURLOPT_WRITEDATA, connection);
    libcurl.curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    libcurl.curl_easy_setopt(curl, CURLOPT_XFERINFODATA, connection);
    libcurl.curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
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
static bool broke_off(const struct bk_web *connection, const struct bk_web_reply *reply)
{
    char *type = NULL;
    libcurl.curl_easy_getinfo(connection->curl, CURLINFO_CONTENT_TYPE, &type);
    bool lacks_json =
        reply->status == BK_HTTP_OK && !reply->body.len && type && strstr(type, "json");
    return !connection->head_ended || (lacks_json && !is_framed(connection->curl));
}

bool bk_web_request(struct bk_web *connection, const struct bk_question *question, const char *json,
                    struct bk_web_reply *reply, struct bk_verdict *verdict)
{
    connection->question = question;
    if (json)
        libcurl.curl_easy_setopt(connection->curl, CURLOPT_POSTFIELDS, json);
    else
        libcurl.curl_easy_setopt(connection->curl, CURLOPT_HTTPGET, 1L);
    CURLcode result = libcurl.curl_easy_perform(connection->curl);
    *reply = (struct bk_web_reply){ .body = connection->reply };
    connection->reply = (struct buf){ 0 };
    libcurl.curl_easy_getinfo(connection->curl, CURLINFO_RESPONSE_CODE, &reply->status);

    if (result == CURLE_OPERATION_TIMEDOUT)
        return bk_verdict_refuse(verdict, REASON_SOURCE_TIMEOUT);
    if (result == CURLE_WRITE_ERROR)
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "the reply is longer than %d bytes", MAX_REPLY_BYTES);
    if (result == CURLE_OK && broke_off(connection, reply))
        return bk_verdict_explain(verdict, REASON_SOURCE_UNAVAILABLE, "the reply broke off");
    return result == CURLE_OK ||
           bk_verdict_explain(verdict, REASON_SOURCE_UNAVAILABLE, "%s",
                              *connection->error ? connection->error
                                                 : libcurl.curl_easy_strerror(result));
}

bool bk_web_unexpected(const struct bk_web_reply *reply, struct bk_verdict *verdict)
{
    bool is_down = reply->status >= BK_HTTP_SERVER_ERROR;
    return bk_verdict_explain(verdict,
                              is_down ? REASON_SOURCE_UNAVAILABLE : REASON_SOURCE_BAD_REPLY,
                              "the service answered HTTP %ld", reply->status);
}

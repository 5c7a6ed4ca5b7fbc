#include "brokerd/sink/target/http.h"

#include <stdlib.h>
#include <strings.h>

#include "brokerd/sink/target/secrets.h"
#include "brokerd/web/curl.h"
#include "common/base/mem.h"
#include "common/platform/library.h"

#define FUNCTIONS(X)      \
    X(curl_easy_cleanup)  \
    X(curl_easy_getinfo)  \
    X(curl_easy_perform)  \
    X(curl_easy_setopt)   \
    X(curl_easy_strerror) \
    X(curl_slist_free_all)
LIBRARY(libcurl, FUNCTIONS);

enum { SHOWN_REPLY_BYTES = 200, MAX_RETRY_AFTER_S = 300 };

struct target {
    const struct sink_http *http;
    CURL *curl;
    char error[CURL_ERROR_SIZE];
    bool varies; /* a message has a say in the URL or a header */
    uint8_t reply[SHOWN_REPLY_BYTES];
    size_t reply_len;
};

static size_t on_data(char *data, size_t size, size_t count, void *context)
{
    struct target *target = context;
    size_t room = sizeof target->reply - target->reply_len;
    struct bytes kept = bytes_of(data, size * count < room ? size * count : room);
    bytes_put(target->reply + target->reply_len, kept);
    target->reply_len += kept.len;
    return size * count;
}

static int on_progress(void *abandoned, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    return *(const atomic_bool *)abandoned;
}

static void *open_target(struct bk_target_setup setup, struct fault *fault)
{
    const struct sink_http *http = setup.config->http;
    if (!library_load(&libcurl.library, fault))
        return NULL;
    struct target *target = mem_zalloc(sizeof *target);
    CURL *curl =
        bk_curl_new(http->ca, (uint32_t)setup.config->timeout_s * 1000, target->error, fault);
    if (!curl) {
        free(target);
        return NULL;
    }
    target->http = http;
    target->curl = curl;
    target->varies = http->url_template.varies;
    for (size_t i = 0; i < http->headers.count; i++)
        target->varies |= http->header_templates[i].varies;
    libcurl.curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, sink_methods[http->method]);
    libcurl.curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    libcurl.curl_easy_setopt(curl, CURLOPT_WRITEDATA, target);
    libcurl.curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    libcurl.curl_easy_setopt(curl, CURLOPT_XFERINFODATA, setup.abandoned);
    libcurl.curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    return target;
}

static void close_target(void *context)
{
    struct target *target = context;
    libcurl.curl_easy_cleanup(target->curl);
    free(target);
}

static struct curl_slist *headers_of(const struct sink_http *http, const char *url)
{
    static const char *const types[] = {
        [FORMAT_JSON] = "application/json",
        [FORMAT_TEXT] = "text/plain; charset=utf-8",
        [FORMAT_FORM] = "application/x-www-form-urlencoded",
        [FORMAT_INFLUX] = "text/plain; charset=utf-8",
    };
    struct auth_pair *pairs = mem_alloc((http->headers.count + 1) * sizeof *pairs);
    const char *line = url;
    for (size_t i = 0; i < http->headers.count; i++) {
        char *name = http->headers.items[i].name;
        line += strlen(line) + 1;
        pairs[i] = (struct auth_pair){ name, (char *)line + strlen(name) + 2 };
    }
    struct curl_slist *list = bk_curl_headers(&(struct auth_pairs){ pairs, http->headers.count },
                                              types[http->body.format]);
    free(pairs);
    return list;
}

static enum bk_send_outcome outcome_of(const struct target *target, long status)
{
    if (status == 400 || status == 409 || status == 413 || status == 422)
        return BK_SEND_REJECTED;
    if (target->varies && (status == 414 || status == 431))
        return BK_SEND_REJECTED;
    if (status == 502 || status == 504) /* a proxy's word for it */
        return BK_SEND_UNANSWERED;
    bool is_busy = status == 408 || status == 429 || status == 503;
    /* Firewalls answer 403 or 406 to a body that they take for an attack. */
    bool may_be_row = status >= 500 || status == 403 || status == 406 || target->varies;
    return may_be_row && !is_busy ? BK_SEND_DOUBTFUL : BK_SEND_UNAVAILABLE;
}

/* The reply is shown only where it says what is wrong with a row. Others tend to quote the URL. */
static enum bk_send_outcome describe_status(const struct target *target, long status,
                                            struct fault *fault)
{
    enum bk_send_outcome outcome = outcome_of(target, status);
    char reply[SHOWN_REPLY_BYTES + 1] = "";
    struct buf masked = { 0 };
    if (outcome == BK_SEND_REJECTED)
        bk_secrets_mask(target->http, bytes_of(target->reply, target->reply_len),
                        target->reply_len == sizeof target->reply, &masked);
    bytes_copy_text(reply, sizeof reply, buf_bytes(&masked));
    buf_deinit(&masked);
    for (size_t len = strlen(reply); len && strchr(" \r\n", reply[len - 1]); len--)
        reply[len - 1] = 0;
    const char *hint = status == 401 || status == 403 ? "it refuses the credentials or the request"
                       : status == 404                ? "it knows no such path"
                       : status / 100 == 3            ? "redirects are not followed"
                                                      : reply;
    fault_format(fault, FAULT_UNAVAILABLE, "the service answered HTTP %ld%s%s", status,
                 *hint ? ": " : "", hint);
    return outcome;
}

static enum bk_send_outcome send_batch(void *context, struct bk_batch *batch, struct fault *fault)
{
    struct target *target = context;
    CURL *curl = target->curl;
    const char *url = (const char *)batch->rows[0]->address.ptr;
    struct curl_slist *headers = headers_of(target->http, url);
    struct buf body = { 0 };
    buf_reserve(&body, 1); /* without a pointer, libcurl would read the standard input */
    bk_output_join(target->http, batch->rows, batch->count, &body);
    libcurl.curl_easy_setopt(curl, CURLOPT_URL, url);
    libcurl.curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    libcurl.curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)body.len);
    libcurl.curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.ptr);
    target->reply_len = 0;
    CURLcode result = libcurl.curl_easy_perform(curl);
    libcurl.curl_easy_setopt(curl, CURLOPT_HTTPHEADER, NULL);
    libcurl.curl_slist_free_all(headers);
    buf_deinit(&body);

    long status = 0;
    curl_off_t wait_s = 0;
    libcurl.curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    libcurl.curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &wait_s);
    batch->retry_after_ms = (wait_s < 0                   ? 0
                             : wait_s < MAX_RETRY_AFTER_S ? wait_s
                                                          : MAX_RETRY_AFTER_S) *
                            1000;
    if (status / 100 == 2) /* whatever became of the reply's body */
        return BK_SEND_TAKEN;
    /* A server may refuse a large body and hang up before it has all been sent. */
    if (result == CURLE_OK || status >= 400)
        return describe_status(target, status, fault);
    fault_format(fault, FAULT_UNAVAILABLE, "%s",
                 *target->error ? target->error : libcurl.curl_easy_strerror(result));
    long requested_bytes = 0;
    libcurl.curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &requested_bytes);
    if (result == CURLE_OPERATION_TIMEDOUT && requested_bytes)
        return BK_SEND_UNANSWERED;
    /* As a simple server does when a row crashes its handler. */
    bool hung_up =
        result == CURLE_GOT_NOTHING || result == CURLE_RECV_ERROR || result == CURLE_SEND_ERROR;
    return hung_up ? BK_SEND_DOUBTFUL : BK_SEND_UNAVAILABLE;
}

const struct bk_target_type bk_http_target = { .open = open_target,
                                               .send = send_batch,
                                               .close = close_target };

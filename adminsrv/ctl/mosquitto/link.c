/* MQTT packets on a connection that libcurl makes: it knows names, TLS and every platform. */
#include "adminsrv/ctl/mosquitto/link.h"

#include <stdlib.h>

#include <curl/curl.h>

#include "common/base/buf.h"
#include "common/base/mem.h"

enum { CONNECT_TIMEOUT_S = 10, WAIT_MS = 200, READ_BYTES = 64 << 10 };

struct ctl_mqtt {
    CURL *curl;
    CURLM *waiter;
    struct buf output;
    struct buf input;
    size_t used; /* of input */
    char error[CURL_ERROR_SIZE];
};

static bool check(const struct ctl_mqtt *mqtt, CURLcode code, struct fault *fault)
{
    return code == CURLE_OK || code == CURLE_AGAIN ||
           fault_set(fault, FAULT_UNAVAILABLE, "%s",
                     *mqtt->error ? mqtt->error : curl_easy_strerror(code));
}

struct ctl_mqtt *ctl_mqtt_open(const struct ctl_mqtt_peer *peer, struct fault *fault)
{
    struct ctl_mqtt *mqtt = mem_zalloc(sizeof *mqtt);
    CURL *curl = mqtt->curl = curl_easy_init();
    mqtt->waiter = curl_multi_init();
    /* The scheme only says whether to shake hands for TLS: no HTTP is spoken. */
    char *url = mem_printf("%s://%s", peer->tls ? "https" : "http", peer->address);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_SSL_ENABLE_ALPN, 0L);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, mqtt->error);
    if (*peer->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, peer->ca_file);
    else
        curl_easy_setopt(curl, CURLOPT_SSL_OPTIONS, (long)CURLSSLOPT_NATIVE_CA);
    if (check(mqtt, curl_easy_perform(curl), fault))
        return mqtt;
    ctl_mqtt_close(mqtt);
    return NULL;
}

static bool flush(struct ctl_mqtt *mqtt, struct fault *fault)
{
    size_t sent = 0;
    if (!mqtt->output.len)
        return true;
    CURLcode code = curl_easy_send(mqtt->curl, mqtt->output.ptr, mqtt->output.len, &sent);
    buf_consume(&mqtt->output, code == CURLE_OK ? sent : 0);
    return check(mqtt, code, fault);
}

void ctl_mqtt_close(struct ctl_mqtt *mqtt)
{
    if (!mqtt)
        return;
    struct fault ignored; /* what is left is a farewell */
    flush(mqtt, &ignored);
    curl_multi_cleanup(mqtt->waiter);
    curl_easy_cleanup(mqtt->curl);
    buf_deinit(&mqtt->input);
    buf_deinit(&mqtt->output);
    free(mqtt);
}

struct buf *ctl_mqtt_output(struct ctl_mqtt *mqtt)
{
    return &mqtt->output;
}

static void wait_for_socket(struct ctl_mqtt *mqtt)
{
    struct curl_waitfd socket = { .events = CURL_WAIT_POLLIN |
                                            (mqtt->output.len ? CURL_WAIT_POLLOUT : 0) };
    curl_easy_getinfo(mqtt->curl, CURLINFO_ACTIVESOCKET, &socket.fd);
    curl_multi_poll(mqtt->waiter, &socket, 1, WAIT_MS, NULL);
}

bool ctl_mqtt_receive(struct ctl_mqtt *mqtt, struct mqtt_frame *frame, struct fault *fault)
{
    enum mqtt_framing framing = mqtt_frame(bytes_skip(buf_bytes(&mqtt->input), mqtt->used), frame);
    if (framing == MQTT_FRAME_MALFORMED)
        return fault_set(fault, FAULT_UNAVAILABLE, "it does not answer in MQTT");
    if (framing == MQTT_FRAME_WHOLE) {
        mqtt->used += frame->size;
        return true;
    }
    *frame = (struct mqtt_frame){ 0 };
    if (mqtt->used)
        buf_consume(&mqtt->input, mqtt->used);
    mqtt->used = 0;
    if (!flush(mqtt, fault))
        return false;

    size_t received = 0;
    CURLcode code =
        curl_easy_recv(mqtt->curl, buf_reserve(&mqtt->input, READ_BYTES), READ_BYTES, &received);
    if (code == CURLE_OK && received == 0)
        return fault_set(fault, FAULT_UNAVAILABLE, "it closed the connection");
    if (code == CURLE_OK)
        mqtt->input.len += received;
    if (code == CURLE_AGAIN)
        wait_for_socket(mqtt);
    return check(mqtt, code, fault);
}

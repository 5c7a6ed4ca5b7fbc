#include "tests/bench/src/endpoint.h"

#include <curl/curl.h>
#include <stdlib.h>

#include "common/base/bytes.h"
#include "common/base/mem.h"
#include "common/tls/tls.h"

static const struct scheme {
    const char *name;
    const char *port;
    bool tls;
    bool websocket;
} schemes[] = {
    { "mqtt", "1883", false, false },
    { "mqtts", "8883", true, false },
    { "ws", "80", false, true },
    { "wss", "443", true, true },
};

/* Brokers are often on IPv4 alone, so that address is preferred. */
static bool resolve(struct endpoint *endpoint, uv_loop_t *loop, const char *port,
                    struct fault *fault)
{
    uv_getaddrinfo_t request;
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
    int error = uv_getaddrinfo(loop, &request, NULL, endpoint->host, port, &hints);
    if (error)
        return fault_set(fault, FAULT_INVALID_INPUT, "%s: %s", endpoint->url, uv_strerror(error));
    const struct addrinfo *chosen = request.addrinfo;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    memcpy(&endpoint->address, chosen->ai_addr, chosen->ai_addrlen);
    uv_freeaddrinfo(request.addrinfo);
    return true;
}

static bool check_sources(const struct endpoint *endpoint, struct fault *fault)
{
    const struct sockaddr_in *to = (const void *)&endpoint->address;
    bool loopback = to->sin_family == AF_INET && ntohl(to->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return !endpoint->sources || loopback ||
           fault_set(fault, FAULT_INVALID_INPUT, "--sources: needs a broker on 127.0.0.1, not %s",
                     endpoint->url);
}

static bool set_up_tls(struct endpoint *endpoint, const struct options *options,
                       struct fault *fault)
{
    SSL_CTX *tls = endpoint->tls = SSL_CTX_new(TLS_client_method());
    if (!tls || !(options->ca ? SSL_CTX_load_verify_file(tls, options->ca)
                              : SSL_CTX_set_default_verify_paths(tls)))
        return fault_set(fault, FAULT_INVALID_INPUT, "--ca: %s", tls_last_error());
    SSL_CTX_set_verify(tls, options->insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    return true;
}

/* A copy to release with free(), or one of absent. */
static char *part(CURLU *url, CURLUPart which, const char *absent)
{
    char *text = NULL;
    curl_url_get(url, which, &text, 0);
    char *copy = mem_strdup(text ? text : absent);
    curl_free(text);
    return copy;
}

static const struct scheme *scheme_of(CURLU *url)
{
    char *name = part(url, CURLUPART_SCHEME, "");
    const struct scheme *found = NULL;
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++)
        if (strcmp(name, schemes[i].name) == 0)
            found = &schemes[i];
    free(name);
    return found;
}

bool endpoint_init(struct endpoint *out, uv_loop_t *loop, const char *url,
                   const struct options *options, struct fault *fault)
{
    *out = (struct endpoint){ .url = url, .sources = options->sources };
    CURLU *parsed = curl_url();
    const struct scheme *scheme = curl_url_set(parsed, CURLUPART_URL, url, CURLU_NON_SUPPORT_SCHEME)
                                      ? NULL
                                      : scheme_of(parsed);
    if (!scheme) {
        curl_url_cleanup(parsed);
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "%s: must be like mqtt://host:1883, mqtts://host or ws://host:8567/mqtt",
                         url);
    }
    char *host = part(parsed, CURLUPART_HOST, "");
    char *port = part(parsed, CURLUPART_PORT, scheme->port);
    out->authority = mem_printf("%s:%s", host, port);
    out->host = host[0] == '[' ? bytes_dup(bytes_of(host + 1, strlen(host) - 2)) : mem_strdup(host);
    out->path = scheme->websocket ? part(parsed, CURLUPART_PATH, "/") : NULL;
    bool ready = resolve(out, loop, port, fault) && check_sources(out, fault) &&
                 (!scheme->tls || set_up_tls(out, options, fault));
    free(host);
    free(port);
    curl_url_cleanup(parsed);
    return ready;
}

void endpoint_deinit(struct endpoint *endpoint)
{
    free(endpoint->host);
    free(endpoint->authority);
    free(endpoint->path);
    SSL_CTX_free(endpoint->tls);
}

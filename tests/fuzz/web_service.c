#include "tests/fuzz/web_service.h"

#include <curl/curl.h>
#include <stdarg.h>
#include <uv.h>

#include "tests/fuzz/fuzz.h"

struct web_reply web_reply;

static struct {
    curl_write_callback header;
    curl_write_callback write;
    void *context;
} service;

static CURLcode set_option(CURL *curl, CURLoption option, ...)
{
    (void)curl;
    va_list arguments;
    va_start(arguments, option);
    if (option == CURLOPT_HEADERFUNCTION)
        service.header = va_arg(arguments, curl_write_callback);
    if (option == CURLOPT_WRITEFUNCTION)
        service.write = va_arg(arguments, curl_write_callback);
    if (option == CURLOPT_WRITEDATA)
        service.context = va_arg(arguments, void *);
    va_end(arguments);
    return CURLE_OK;
}

static CURLcode get_info(CURL *curl, CURLINFO info, ...)
{
    (void)curl;
    va_list arguments;
    va_start(arguments, info);
    if (info == CURLINFO_RESPONSE_CODE)
        *va_arg(arguments, long *) = web_reply.status;
    if (info == CURLINFO_RETRY_AFTER)
        *va_arg(arguments, curl_off_t *) = web_reply.retry_after_s;
    va_end(arguments);
    return CURLE_OK;
}

static CURLcode perform(CURL *curl)
{
    (void)curl;
    struct bytes body = web_reply.body;
    if (service.header)
        service.header("\r\n", 1, 2, service.context);
    return service.write((char *)body.ptr, 1, body.len, service.context) == body.len
               ? CURLE_OK
               : CURLE_WRITE_ERROR;
}

__typeof__(uv_dlsym) __real_uv_dlsym;
STAND_IN(uv_dlsym);
int __wrap_uv_dlsym(uv_lib_t *library, const char *name, void **function)
{
    int result = __real_uv_dlsym(library, name, function);
    if (strcmp(name, "curl_easy_setopt") == 0)
        *function = set_option;
    if (strcmp(name, "curl_easy_getinfo") == 0)
        *function = get_info;
    if (strcmp(name, "curl_easy_perform") == 0)
        *function = perform;
    return result;
}

/* What all requests of brokerd's have in common. libcurl is loaded at first use. */
#pragma once

#define CURL_DISABLE_TYPECHECK /* its macros cannot call through a table */
#include <curl/curl.h>

#include "proto-ipc/model/auth/auth.h"

/* A handle that follows no redirect and uses no proxy. It verifies certificates against ca, or the
 * system's if that is NULL or empty. It borrows error. */
CURL *bk_curl_new(const char *ca, uint32_t timeout_ms, char error[CURL_ERROR_SIZE],
                  struct fault *fault);
/* After that. With this Content-Type, unless they have one. */
struct curl_slist *bk_curl_headers(const struct auth_pairs *configured, const char *content_type);

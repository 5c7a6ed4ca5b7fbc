/* Requests to one URL, through one libcurl handle and so one connection. It blocks, and belongs to
 * one worker. Failures are written into a verdict. */
#pragma once

#include "brokerd/auth/source/source.h"

enum {
    BK_HTTP_OK = 200,
    BK_HTTP_NO_CONTENT = 204,
    BK_HTTP_BAD_REQUEST = 400,
    BK_HTTP_UNAUTHORIZED = 401,
    BK_HTTP_FORBIDDEN = 403,
    BK_HTTP_UNPROCESSABLE = 422,
    BK_HTTP_SERVER_ERROR = 500,
};

struct bk_web;

struct bk_web_reply {
    long status;
    struct buf body; /* the caller's to release, also after a failure */
};

/* Copies what it needs of server. NULL on failure. */
struct bk_web *bk_web_open(const struct auth_http *server, uint32_t timeout_ms,
                           struct bk_verdict *verdict);
void bk_web_close(void *context);

/* A POST of json, or a GET if that is NULL. It gives up once question is abandoned. */
bool bk_web_request(struct bk_web *connection, const struct bk_question *question, const char *json,
                    struct bk_web_reply *reply, struct bk_verdict *verdict);
/* Reports a status that has no meaning to the caller as the source's failure. Returns false. */
bool bk_web_unexpected(const struct bk_web_reply *reply, struct bk_verdict *verdict);

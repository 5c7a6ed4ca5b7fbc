/* Why an operation failed, in words for whoever asked for it. Functions that can fail return
 * false (or NULL) and fill in a fault; the boundary turns it into a reply or one log line. */
#pragma once

#include <stdbool.h>

/* The REST error codes: constant, public name, HTTP status. */
#define FAULT_CODES(X)                                                 \
    X(FAULT_INVALID_INPUT, "invalid_input", 400)                       \
    X(FAULT_RESERVED, "reserved", 400)                                 \
    X(FAULT_UNAUTHORIZED, "unauthorized", 401)                         \
    X(FAULT_SETUP_CODE_REQUIRED, "setup_code_required", 401)           \
    X(FAULT_READ_ONLY, "read_only", 403)                               \
    X(FAULT_FORBIDDEN, "forbidden", 403)                               \
    X(FAULT_PASSWORD_CHANGE_REQUIRED, "password_change_required", 403) \
    X(FAULT_NOT_FOUND, "not_found", 404)                               \
    X(FAULT_METHOD_NOT_ALLOWED, "method_not_allowed", 405)             \
    X(FAULT_DUPLICATE, "duplicate", 409)                               \
    X(FAULT_CHANGED, "changed", 412)                                   \
    X(FAULT_TOO_LARGE, "too_large", 413)                               \
    X(FAULT_RATE_LIMITED, "rate_limited", 429)                         \
    X(FAULT_UNAVAILABLE, "unavailable", 503)

enum fault_code {
#define X(constant, name, status) constant,
    FAULT_CODES(X)
#undef X
};

struct fault {
    enum fault_code code;
    char message[512]; /* valid UTF-8; about a field, "acl[2].filter: what is wrong" */
};

void fault_format(struct fault *f, enum fault_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Puts text in front of the message, to say where it applies. */
void fault_prepend(struct fault *f, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline bool fault_raised(void)
{
    return false;
}

/* The same two as expressions that are false, for `return fault_set(...)`. */
#define fault_set(...) (fault_format(__VA_ARGS__), fault_raised())
#define fault_within(...) (fault_prepend(__VA_ARGS__), fault_raised())

const char *fault_code_name(enum fault_code code);
unsigned fault_http_status(enum fault_code code);
/* An unknown name reads as FAULT_UNAVAILABLE. */
enum fault_code fault_code_from_name(const char *name);

#include "common/base/fault.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/bytes.h"
#include "common/base/mem.h"

static const struct {
    const char *name;
    unsigned status;
} codes[] = {
#define X(constant, name, status) { name, status },
    FAULT_CODES(X)
#undef X
};

void fault_format(struct fault *f, enum fault_code code, const char *format, ...)
{
    char text[sizeof f->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    f->code = code;
    bytes_copy_text(f->message, sizeof f->message, bytes_str(text));
}

void fault_prepend(struct fault *f, const char *format, ...)
{
    char prefix[sizeof f->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(prefix, sizeof prefix, format, args);
    va_end(args);
    fault_format(f, f->code, "%s%s", prefix, f->message);
}

const char *fault_code_name(enum fault_code code)
{
    return codes[code].name;
}

unsigned fault_http_status(enum fault_code code)
{
    return codes[code].status;
}

enum fault_code fault_code_from_name(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(codes); i++) {
        if (strcmp(codes[i].name, name) == 0)
            return (enum fault_code)i;
    }
    return FAULT_UNAVAILABLE;
}

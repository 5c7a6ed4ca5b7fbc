/* cmocka, with the headers that it needs before it, and assertions on our own types. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/base/bytes.h"
#include "common/base/mem.h"

static inline void assert_bytes_equal(struct bytes actual, struct bytes expected)
{
    if (!bytes_equal(actual, expected))
        fail_msg("\"%.*s\" is not \"%.*s\"", BYTES_ARG(actual), BYTES_ARG(expected));
}

static inline void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text, part);
}

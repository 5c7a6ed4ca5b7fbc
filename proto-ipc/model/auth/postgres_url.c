#include "proto-ipc/model/auth/postgres_url.h"

#include <ctype.h>

#include "common/base/bytes.h"
#include "common/base/mem.h"

#define invalid(fault, ...) fault_set(fault, FAULT_INVALID_INPUT, __VA_ARGS__)

static const char *const parameters[] = {
    "host",    "port",   "user",   "dbname",          "sslmode",          "sslrootcert",
    "sslcert", "sslkey", "sslcrl", "channel_binding", "application_name", "target_session_attrs",
    "options",
};

bool postgres_url_has_scheme(const char *text)
{
    return bytes_starts_with(bytes_str(text), BYTES("postgres://")) ||
           bytes_starts_with(bytes_str(text), BYTES("postgresql://"));
}

static bool is_well_encoded(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at <= ' ' || *at == '#')
            return false;
        if (*at == '%' && (!isxdigit(at[1]) || !isxdigit(at[2]) || (at[1] == '0' && at[2] == '0')))
            return false;
    }
    return true;
}

static bool is_known(const char *parameter)
{
    size_t len = strcspn(parameter, "=&");
    for (size_t i = 0; i < ARRAY_LEN(parameters); i++) {
        if (bytes_equal(bytes_of(parameter, len), bytes_str(parameters[i])))
            return parameter[len] == '=';
    }
    return false;
}

bool postgres_url_check(const char *text, struct fault *fault)
{
    if (!postgres_url_has_scheme(text))
        return invalid(fault, "must look like postgres://user:password@host:5432/database");
    const char *start = strstr(text, "://") + 3;
    const char *at_sign = strchr(start, '@');
    bool is_ambiguous =
        at_sign && (strchr(at_sign + 1, '@') || at_sign > start + strcspn(start, "/?"));
    if (is_ambiguous || !is_well_encoded(start))
        return invalid(fault, "a blank, @, /, ?, # or %% within a part must be percent-encoded");

    size_t number = 1;
    for (const char *next = strchr(start, '?'); next; next = strchr(next + 1, '&'), number++) {
        if (!is_known(next + 1))
            return invalid(fault,
                           "parameter %zu is not one that can be used here, such as sslmode=...; "
                           "the password goes before the @",
                           number);
    }
    return true;
}

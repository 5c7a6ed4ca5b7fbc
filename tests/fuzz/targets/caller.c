/* What adminsrv reads of a caller before any login. The first line of the input names the parser.
 */
#include "adminsrv/http/caller.h"

#include <ctype.h>
#include <microhttpd.h>
#include <strings.h>

#include "adminsrv/account/setup_code.h"
#include "adminsrv/base/app.h"
#include "adminsrv/state/state.h"
#include "common/config/config.h"
#include "common/platform/file.h"
#include "tests/fuzz/fuzz.h"

enum { HOST, ORIGIN, AUTHORIZATION, HEADER_COUNT };

static char *header_values[HEADER_COUNT];
static struct bytes file_text;

STAND_IN(MHD_lookup_connection_value);
const char *__wrap_MHD_lookup_connection_value(struct MHD_Connection *connection,
                                               enum MHD_ValueKind kind, const char *key)
{
    static const char *const names[] = { "Host", "Origin", "Authorization" };
    (void)connection, (void)kind;
    for (size_t i = 0; i < HEADER_COUNT; i++) {
        if (strcmp(key, names[i]) == 0 && *header_values[i])
            return header_values[i];
    }
    return NULL;
}

STAND_IN(MHD_get_connection_values);
int __wrap_MHD_get_connection_values(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                                     MHD_KeyValueIterator iterator, void *context)
{
    (void)connection, (void)kind, (void)iterator, (void)context;
    return 0;
}

STAND_IN(MHD_get_connection_info);
const union MHD_ConnectionInfo *__wrap_MHD_get_connection_info(struct MHD_Connection *connection,
                                                               enum MHD_ConnectionInfoType type,
                                                               ...)
{
    static struct sockaddr_in6 peer = { .sin6_family = AF_INET6,
                                        .sin6_addr = IN6ADDR_LOOPBACK_INIT };
    static const union MHD_ConnectionInfo info = { .client_addr = (struct sockaddr *)&peer };
    (void)connection, (void)type;
    return &info;
}

STAND_IN(file_read);
bool __wrap_file_read(const char *path, size_t max_size, struct buf *out, struct fault *fault)
{
    (void)path, (void)max_size, (void)fault;
    buf_append(out, file_text);
    *buf_reserve(out, 1) = 0;
    return true;
}

STAND_IN(adm_state_find_token);
bool __wrap_adm_state_find_token(struct adm_state *state, struct bytes token,
                                 struct adm_token_grant *grant)
{
    (void)state;
    *grant = (struct adm_token_grant){ 0 };
    return bytes_equal(token, BYTES("token"));
}

/* No site can have such a name. */
static bool is_localhost_or_an_address(const char *authority)
{
    bool bracketed = *authority == '[';
    const char *rest = authority + bracketed;
    if (strncasecmp(rest, "localhost", strlen("localhost")) == 0)
        rest += strlen("localhost");
    else
        rest += strspn(rest, bracketed ? "0123456789abcdefABCDEF:." : "0123456789.");
    return !*rest || strchr(bracketed ? "]%" : ":", *rest);
}

/* A line each for Host, Origin and Authorization, of a request from loopback. */
static void headers(struct bytes input)
{
    static struct config config;
    static struct adm_app app = { .config = &config };
    for (size_t i = 0; i < HEADER_COUNT; i++)
        header_values[i] = bytes_dup(fuzz_until(&input, '\n'));
    struct adm_request request = { .app = &app };
    adm_caller_identify(&request, ADM_ENDPOINT_WEB, MHD_HTTP_VERSION_1_1);
    const char *origin = strstr(header_values[ORIGIN], "://");
    if (request.caller.local) {
        REQUIRE(*header_values[HOST] && is_localhost_or_an_address(header_values[HOST]));
        REQUIRE(!*header_values[ORIGIN] || (origin && is_localhost_or_an_address(origin + 3)));
    }
    REQUIRE(!request.caller.credential || strstr(header_values[AUTHORIZATION], "token"));
    for (size_t i = 0; i < HEADER_COUNT; i++)
        free(header_values[i]);
}

static void put_symbols(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (*text != '-' && !isspace((unsigned char)*text))
            *BUF_PUSH(out, char) = (char)toupper((unsigned char)*text);
    }
}

/* The file setup-code, a form feed, and the code of a login. */
static void setup_code(struct bytes input)
{
    struct buf symbols[2] = { 0 };
    file_text = fuzz_until(&input, '\f');
    char *given = bytes_dup(input);
    struct adm_setup_code *code = adm_setup_code_new(fuzz_scratch());
    REQUIRE(strlen(adm_setup_code_text(code)) == ADM_SETUP_CODE_SIZE - 1);
    put_symbols(&symbols[0], adm_setup_code_text(code));
    put_symbols(&symbols[1], given);
    REQUIRE(adm_setup_code_matches(code, given) ==
            bytes_equal(buf_bytes(&symbols[0]), buf_bytes(&symbols[1])));
    adm_setup_code_free(code);
    buf_deinit(&symbols[0]);
    buf_deinit(&symbols[1]);
    free(given);
}

void fuzz_one(struct bytes input)
{
    static const struct fuzz_parser parsers[] = { { "headers", headers }, { "code", setup_code } };
    fuzz_dispatch(input, parsers, ARRAY_LEN(parsers));
}

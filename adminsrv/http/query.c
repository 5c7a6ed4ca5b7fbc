#include "adminsrv/http/query.h"

#include <errno.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/mem.h"
#include "common/text/jsonx.h"

char *adm_percent_decode(struct bytes encoded)
{
    char *text = bytes_dup(encoded);
    if (bytes_is_text(bytes_of(text, MHD_http_unescape(text))))
        return text;
    free(text);
    return NULL;
}

/* In a query '+' means a space, and has become one. But whoever types filter=a/+/b means the
 * wildcard; a level that really is one space can still be written %20. */
static void restore_wildcards(char *filter)
{
    for (char *at = filter; *at; at++) {
        if (*at == ' ' && (at == filter || at[-1] == '/') && (!at[1] || at[1] == '/'))
            *at = '+';
    }
}

struct parse {
    struct json_object *query;
    struct fault *fault;
    bool ok;
};

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *raw)
{
    (void)kind;
    if (!*name)
        return MHD_YES; /* a stray '&' */
    struct parse *parse = context;
    char *encoded = bytes_dup(bytes_str(raw));
    if (strcmp(name, "filter") == 0)
        restore_wildcards(encoded);
    char *value = adm_percent_decode(bytes_str(encoded));
    if (!value)
        parse->ok = fault_set(parse->fault, FAULT_INVALID_INPUT,
                              "%s: must be UTF-8 text without NUL", name);
    else if (json_object_object_get_ex(parse->query, name, NULL))
        parse->ok = fault_set(parse->fault, FAULT_INVALID_INPUT, "%s: given twice", name);
    else
        jsonx_set_text(parse->query, name, raw ? value : NULL);
    free(encoded);
    free(value);
    return parse->ok ? MHD_YES : MHD_NO;
}

struct json_object *adm_query_parse(struct MHD_Connection *connection, struct fault *fault)
{
    struct parse parse = { .query = json_object_new_object(), .fault = fault, .ok = true };
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &parse);
    if (parse.ok)
        return parse.query;
    json_object_put(parse.query);
    return NULL;
}

const char *adm_query(const struct adm_request *request, const char *name)
{
    struct json_object *value;
    if (!json_object_object_get_ex(request->query, name, &value))
        return NULL;
    return value ? json_object_get_string(value) : "";
}

const char *adm_query_given(const struct adm_request *request, const char *name)
{
    const char *text = adm_query(request, name);
    return text && *text ? text : NULL;
}

bool adm_query_flag(const struct adm_request *request, const char *name, bool *out,
                    struct fault *fault)
{
    const char *text = adm_query_given(request, name);
    if (!text) {
        *out = adm_query(request, name) && !jsonx_get(request->query, name);
        return true;
    }
    *out = strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
    return *out || strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0 ||
           fault_set(fault, FAULT_INVALID_INPUT, "%s: must be true or false", name);
}

bool adm_query_number(const struct adm_request *request, const char *name, int64_t min, int64_t max,
                      int64_t *out, struct fault *fault)
{
    const char *text = adm_query_given(request, name);
    if (!text)
        return true;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (errno || *end || number < min || number > max)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "%s: must be a whole number from %" PRId64 " to %" PRId64, name, min, max);
    *out = number;
    return true;
}

bool adm_query_time(const struct adm_request *request, const char *name, int64_t *out_ms,
                    struct fault *fault)
{
    const char *given = adm_query_given(request, name);
    if (!given)
        return true;
    /* The '+' of an offset that was not escaped has become a space. */
    char *text = mem_strdup(given);
    size_t len = strlen(text);
    if (len > strlen("+hh:mm") && text[len - strlen("+hh:mm")] == ' ')
        text[len - strlen("+hh:mm")] = '+';
    jsonx_set_text(request->query, name, text);
    free(text);
    return jsonx_read_time(request->query, name, out_ms, fault);
}

const char *adm_header(const struct adm_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

bool adm_page_read(const struct adm_request *request, struct adm_page *page, struct fault *fault)
{
    int64_t limit = ADM_PAGE_DEFAULT;
    if (!adm_query_number(request, "limit", 1, INT32_MAX, &limit, fault))
        return false;
    /* Whoever asks for more than a page holds gets a full one, and `next`. */
    *page = (struct adm_page){
        .limit = limit < ADM_PAGE_MAX ? (size_t)limit : ADM_PAGE_MAX,
        .cursor = adm_query_given(request, "cursor"),
        .q = adm_query_given(request, "q"),
    };
    return true;
}

bool adm_page_matches(const struct adm_page *page, const char *text)
{
    if (!page->q)
        return true;
    for (size_t len = strlen(page->q); *text; text++) {
        if (strncasecmp(text, page->q, len) == 0)
            return true;
    }
    return false;
}

/* A request's query parameters and headers. */
#pragma once

#include "adminsrv/http/route.h"

/* A query parameter, decoded and valid text; NULL where it is absent. */
const char *adm_query(const struct adm_request *request, const char *name);
/* The same, but NULL where it is empty too, as a form's unused field is. */
const char *adm_query_given(const struct adm_request *request, const char *name);
/* "true" or "1", or the bare name; "false", "0", empty or absent. Anything else is a fault. */
bool adm_query_flag(const struct adm_request *request, const char *name, bool *out,
                    struct fault *fault);
/* Leaves *out alone where the parameter is absent or empty. */
bool adm_query_number(const struct adm_request *request, const char *name, int64_t min, int64_t max,
                      int64_t *out, struct fault *fault);
/* The same for RFC 3339. */
bool adm_query_time(const struct adm_request *request, const char *name, int64_t *out_ms,
                    struct fault *fault);
/* NULL where the header is absent. */
const char *adm_header(const struct adm_request *request, const char *name);

enum { ADM_PAGE_DEFAULT = 100, ADM_PAGE_MAX = 1000 };

/* The parameters that every list takes. */
struct adm_page {
    size_t limit;       /* 1 to ADM_PAGE_MAX */
    const char *cursor; /* an earlier reply's `next`; NULL on the first page */
    const char *q;      /* NULL where there is nothing to search for */
};

bool adm_page_read(const struct adm_request *request, struct adm_page *page, struct fault *fault);
/* Whether text holds page->q, ignoring ASCII case. True without q. */
bool adm_page_matches(const struct adm_page *page, const char *text);

/* For the server: these two decode what libmicrohttpd was told to leave encoded. */

/* NULL unless the result is text as bytes_is_text() has it. Released with free(). */
char *adm_percent_decode(struct bytes encoded);
/* The query as an object of strings, which the caller owns. */
struct json_object *adm_query_parse(struct MHD_Connection *connection, struct fault *fault);

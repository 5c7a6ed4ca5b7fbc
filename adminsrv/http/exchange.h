/* One request, from its headers to its reply, as libmicrohttpd's callbacks. */
#pragma once

#include <microhttpd.h>

#include "adminsrv/http/caller.h"

/* The context of a daemon's callbacks. */
struct adm_endpoint {
    struct adm_app *app;
    struct adm_deadlines *deadlines;
    enum adm_endpoint_kind kind;
    struct MHD_Daemon *daemon;
};

enum MHD_Result adm_exchange_advance(void *endpoint, struct MHD_Connection *connection,
                                     const char *url, const char *method, const char *version,
                                     const char *data, size_t *data_size, void **state);
void adm_exchange_end(void *unused, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode why);

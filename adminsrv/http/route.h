/* What a REST handler sees. Each HTTP connection has a thread of its own, so a handler may block
 * (on a hash, the disk or brokerd) but must lock whatever it shares. The router has checked the
 * caller's rights and the body's size before a handler runs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "adminsrv/account/caller.h"
#include "common/base/bytes.h"
#include "common/base/fault.h"

struct adm_app;
struct json_object;
struct MHD_Connection;

/* Everything is borrowed until the reply has been sent. */
struct adm_request {
    struct adm_app *app;
    struct MHD_Connection *connection;
    struct adm_caller caller;
    const char *id;            /* the path's {placeholder}, decoded; valid text, never empty */
    struct json_object *body;  /* an object or an array; NULL where the route takes no JSON */
    struct bytes file;         /* the body, with ADM_BODY_FILE */
    struct json_object *query; /* read through adm_query() */
};

/* A body that is produced while it is sent, on the connection's thread. */
struct adm_source {
    void *context;
    /* May block. Returns the count written, 0 at the end, or -1 to break the connection. */
    ssize_t (*read)(void *context, char *out, size_t size);
    void (*close)(void *context); /* called exactly once */
    uint64_t size;                /* 0 where it is not known beforehand */
};

/* Starts zeroed. The router owns what is put here, also when the handler then fails. */
struct adm_reply {
    unsigned status;          /* 0 stands for 200, or for 204 where there is no body */
    struct json_object *json; /* the body is this, */
    char *text;               /* or this, released with free(), */
    struct adm_source source; /* or this */
    const char *content_type; /* of text or source; JSON if NULL */
    char *file_name;          /* makes the reply a download; released with free() */
    char *cookie;             /* a Set-Cookie value; released with free() */
    unsigned retry_after_s;   /* sent with a fault too */
    char etag[68];            /* with its quotes, or empty; see etag.h */
    bool refuses_upgrade;     /* names the WebSocket version that would do */
};

enum { ADM_BODY_NONE = 0, ADM_BODY_SMALL = 64 << 10, ADM_BODY_MEDIUM = 4 << 20 };
enum { ADM_BODY_LARGE = 128 << 20 };
enum { ADM_BODY_FILE = 64 << 20 }; /* which is not JSON, and is passed on as it came */

/* Each resource's file has a table of these, ending in a zeroed row; api/routes.c lists them. */
struct adm_route {
    const char *method; /* GET also answers HEAD */
    const char *path;   /* as in openapi.json: "/api/users/{name}"; a placeholder comes last */
    enum adm_role role; /* the least that a caller must be */
    size_t max_body;    /* with ADM_BODY_NONE a body is ignored; a missing one reads as {} */
    bool (*handle)(struct adm_request *request, struct adm_reply *reply, struct fault *fault);
};

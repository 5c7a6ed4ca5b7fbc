/* The dashboard's files, which the build bundles and turns into this table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* What every asset is served under: the dashboard has no inline script or style. */
#define WEBUI_CONTENT_SECURITY_POLICY                                           \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

/* Constant for the life of the program; any thread may read it. */
struct webui_asset {
    const char *path;         /* "/" for the page, else "/assets/NAME-HASH.EXT" */
    const char *content_type; /* a whole Content-Type value */
    const char *etag;         /* a whole ETag value; weak, as it stands for both encodings */
    bool immutable;           /* the path holds a hash of the content: cache it for ever */
    const char *plain;
    size_t plain_size;
    const char *gzip;
    size_t gzip_size;
};

extern const struct webui_asset webui_assets[];
extern const size_t webui_asset_count;

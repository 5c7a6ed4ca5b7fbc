#include "adminsrv/http/assets.h"

#include <stdlib.h>

#include "adminsrv/http/query.h"
#include "adminsrv/http/reply.h"

const struct webui_asset *adm_asset_find(const char *path)
{
    for (size_t i = 0; i < webui_asset_count; i++) {
        if (strcmp(webui_assets[i].path, path) == 0)
            return &webui_assets[i];
    }
    return NULL;
}

static bool accepts_gzip(const struct adm_request *request)
{
    const char *codings = adm_header(request, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    const char *gzip = codings ? strstr(codings, "gzip") : NULL;
    if (!gzip)
        return false;
    const char *weight = gzip + strcspn(gzip, ",=");
    return *weight != '=' || strtod(weight + 1, NULL) > 0;
}

enum MHD_Result adm_asset_send(const struct adm_request *request, const struct webui_asset *asset)
{
    const char *cached = adm_header(request, MHD_HTTP_HEADER_IF_NONE_MATCH);
    bool fresh = cached && strstr(cached, asset->etag);
    bool gzip = accepts_gzip(request);
    struct MHD_Response *response = MHD_create_response_from_buffer(
        gzip ? asset->gzip_size : asset->plain_size, (void *)(gzip ? asset->gzip : asset->plain),
        MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, asset->content_type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_ETAG, asset->etag);
    MHD_add_response_header(response, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL,
                            asset->immutable ? "public, max-age=31536000, immutable" : "no-cache");
    if (gzip)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    return adm_response_queue(request->connection, fresh ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK,
                              response);
}

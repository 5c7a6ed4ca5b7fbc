/* Serves the dashboard's files, which need no login. */
#pragma once

#include <microhttpd.h>

#include "adminsrv/http/route.h"
#include "webui/assets.h"

/* NULL if there is none at path. */
const struct webui_asset *adm_asset_find(const char *path);
enum MHD_Result adm_asset_send(const struct adm_request *request, const struct webui_asset *asset);

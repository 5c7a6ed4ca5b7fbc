/* A web service's complaint may quote the request, and is shown to those who may not see the URL's
 * path and query or the headers. */
#pragma once

#include "common/base/buf.h"
#include "proto-ipc/model/sink.h"

/* Appends reply, with a mask for each part of the URL or of a header's value that it holds. If
 * is_cut, the reply went on, and may end within such a part. */
void bk_secrets_mask(const struct sink_http *http, struct bytes reply, bool is_cut,
                     struct buf *out);

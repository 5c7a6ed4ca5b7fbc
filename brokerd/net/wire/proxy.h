/* HAProxy's PROXY protocol, versions 1 and 2. */
#pragma once

#include "brokerd/net/wire/parse.h"
#include "common/base/address.h"
#include "common/base/bytes.h"

/* Whether in begins with a whole signature of either version. */
bool bk_proxy_announced(struct bytes in);

/* Reads the header at the start of in. When done, size is its length, and client is replaced
 * unless the header names none, as in a proxy's own health check. */
enum bk_parse bk_proxy_parse(struct bytes in, struct address *client, size_t *size);

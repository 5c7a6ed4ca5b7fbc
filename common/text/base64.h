/* Standard base64 (RFC 4648), through OpenSSL. */
#pragma once

#include "common/base/buf.h"

/* Padded, on one line. The result is released with free(). */
char *base64_encode(struct bytes data);
/* Appends to out. Padding may be left off. On failure out keeps its length. */
bool base64_decode(struct bytes text, struct buf *out);
/* The same, but also takes - and _, the last two digits of the alphabet for URLs. */
bool base64_decode_url(struct bytes text, struct buf *out);

/* A sender's attributes are known only while its message is routed. Those that a rule reads are
 * queued with the message, in hexadecimal, as the topic under which the sink gets it. */
#pragma once

#include "common/access/rights.h"
#include "common/base/buf.h"
#include "common/containers/text_list.h"

/* Both overwrite out, and return its bytes. rights may be NULL. */
struct bytes bk_attributes_pack(const struct rights *rights, const struct text_list *names,
                                struct buf *out);
/* As user properties. */
struct bytes bk_attributes_unpack(struct bytes packed, struct buf *out);

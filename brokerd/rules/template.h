/* Filling in %u, %c and $1 to $9 in the topic of a rule. */
#pragma once

#include "common/access/acl.h"
#include "common/base/buf.h"

enum { BK_TEMPLATE_GROUPS = 10 };

enum bk_expansion {
    BK_EXPANSION_DONE,
    BK_EXPANSION_NAMELESS, /* it needs a name or an id that the client lacks: skip the rule */
    /* A name or an id would reach beyond its level or into the '$' topics, or the result is
     * longer than any topic. */
    BK_EXPANSION_UNSAFE,
};

/* Appends to out. who may be NULL. Without groups, which is otherwise BK_TEMPLATE_GROUPS long, '$'
 * stands for itself. */
enum bk_expansion bk_template_expand(struct bytes pattern, const struct acl_subject *who,
                                     const struct bytes *groups, struct buf *out);
/* Whether a pattern with groups may expand to topic, to judge by its fixed start and end. */
bool bk_template_may_yield(struct bytes pattern, struct bytes topic);

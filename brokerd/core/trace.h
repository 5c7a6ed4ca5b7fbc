/* What would become of a publish or a subscription. The answers come from the functions that judge
 * real traffic, and change nothing. */
#pragma once

#include "brokerd/core/api/content.h"
#include "brokerd/core/api/login.h"
#include "common/base/buf.h"

struct bk_core;
struct bk_rules;
struct bk_session;

/* Whether new logins can come from source. */
bool bk_trace_source_active(const struct bk_core *core, enum bk_source source);

/* who is NULL for the administrator, and rules may be. Of content only the topic, a valid name, the
 * QoS and the retain flag are read. The results borrow from the arguments; scratch is overwritten.
 */
struct bk_publish_check bk_trace_publish(const struct bk_core *core, struct bk_rules *rules,
                                         const struct acl_subject *who,
                                         const struct bk_content *content, struct buf *scratch);
struct bk_subscribe_check bk_trace_subscribe(const struct bk_core *core, struct bk_rules *rules,
                                             const struct acl_subject *who, struct bytes text,
                                             uint8_t qos, struct buf *scratch);

/* Borrowed for the call that it is passed to. */
struct bk_trace_receiver {
    const char *label; /* of a named receiver's type; otherwise NULL */
    struct bytes name;
    struct bytes filter;
    uint8_t qos;
    bool online;
    bool allowed; /* false if the ACL keeps the topic from it */
};

typedef void bk_trace_receiver_fn(void *context, const struct bk_trace_receiver *receiver);

/* Shows up to max of those who subscribe to content, a shared group as its members, and returns how
 * many there are. sender, for No Local, may be NULL. */
size_t bk_trace_receivers(struct bk_core *core, const struct bk_session *sender,
                          const struct bk_content *content, size_t max, bk_trace_receiver_fn *show,
                          void *context);

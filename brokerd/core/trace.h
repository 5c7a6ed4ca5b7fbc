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
/* Why who would be refused its client id, or REASON_NONE. */
enum reason bk_trace_client_id(const struct bk_core *core, enum bk_source source,
                               const struct acl_subject *who);
/* Whether holder, another owner's session, would keep that id against who. */
bool bk_trace_id_kept(const struct bk_core *core, const struct bk_session *holder,
                      enum bk_source source, const struct acl_subject *who);

/* who is NULL for the administrator, and rules may be. Of content only the topic, a valid name, the
 * QoS and the retain flag are read. The results borrow from the arguments; scratch is overwritten.
 */
struct bk_publish_check bk_trace_publish(const struct bk_core *core, struct bk_rules *rules,
                                         const struct acl_subject *who,
                                         const struct bk_content *content, struct buf *scratch);
struct bk_subscribe_check bk_trace_subscribe(const struct bk_core *core, struct bk_rules *rules,
                                             const struct acl_subject *who, struct bytes text,
                                             uint8_t qos, struct buf *scratch);

/* What becomes of a message at once. One that is queued may still be lost later. */
struct bk_outcome {
    enum bk_fate { BK_FATE_SENT, BK_FATE_QUEUED, BK_FATE_DROPPED, BK_FATE_WITHHELD } fate;
    enum reason reason; /* of the last two */
};

/* Borrowed for the call that it is passed to. */
struct bk_trace_receiver {
    const char *label; /* of a named receiver's type; otherwise NULL */
    struct bytes name;
    struct bytes filter;
    uint8_t qos;
    bool online;
    struct bk_outcome outcome; /* for a group's member that may read the topic, the group's */
};

struct bk_trace_totals {
    size_t subscribers; /* with each member of a group */
    size_t sent;        /* from here on, a group counts once */
    size_t queued;
    size_t drops[REASON_COUNT];
};

typedef void bk_trace_receiver_fn(void *context, const struct bk_trace_receiver *receiver);

/* Shows up to max of those who subscribe to content, a shared group as its members, and counts them
 * all. sender, for No Local, may be NULL. */
struct bk_trace_totals bk_trace_receivers(struct bk_core *core, const struct bk_session *sender,
                                          const struct bk_content *content, size_t max,
                                          bk_trace_receiver_fn *show, void *context);

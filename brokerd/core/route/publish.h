/* The one path of every message, whether from a client, a will, a named receiver or the API:
 * rewrite, ACL, limits, retain, route, store. A delayed message leaves it after the limits and
 * comes back at retain. */
#pragma once

#include "brokerd/core/route/router.h"

struct bk_publisher {
    struct bk_session *session; /* NULL for the administrator, who has every right */
    struct bk_rates **rates;    /* of its connection, or NULL without one */
    bool will;                  /* a will cannot be sent again, so it is refused less readily */
    bool in_burst;              /* see burst.h */
};

/* who is NULL for the administrator. topic is a valid name. The result borrows from topic, or from
 * scratch, which is overwritten. Changes nothing else. */
void bk_publish_check(const struct bk_base *base, struct bk_rules *rules,
                      const struct acl_subject *who, const struct bk_content *content,
                      struct buf *scratch, struct bk_publish_check *check);

/* The caller fills in content's topic (a valid name), properties, payload, expires_ms, qos and
 * retain, and zeroes the rest, path aside. */
struct bk_publish_result bk_publish(struct bk_router *router, const struct bk_publisher *publisher,
                                    struct bk_content *content);
/* The broker's own retained QoS 0 value under "$SYS/". */
void bk_publish_sys(struct bk_router *router, struct bytes topic, struct bytes payload,
                    bool is_value);
/* Publishes the first delayed message if it is due, unless its sender is shut out at present, and
 * removes it. False if none is due, or it must first be read. */
bool bk_publish_delayed(struct bk_router *router);

/* Its steps, which in a cluster are apart. Postponing needs content to have passed all checks, and
 * releasing needs the message's body in memory. */
void bk_publish_postpone(struct bk_router *router, const struct bk_session *sender,
                         struct bk_account *writer, struct bk_content *content, uint32_t delay_s);
enum reason bk_publish_delayed_refusal(const struct bk_base *base,
                                       const struct bk_delayed *delayed);
void bk_publish_release(struct bk_router *router, struct bk_delayed *delayed, enum reason refusal);

/* Works out who gets a message, and hands it to them. Overlapping subscriptions of one session
 * give one copy, at the highest QoS, with every subscription identifier. */
#pragma once

#include "brokerd/core/session.h"

struct bk_target {
    struct bk_session *session; /* a client's, a shared group or a bridge */
    uint32_t identified;        /* the last of its matches that has an identifier, + 1 */
    uint8_t granted;
    bool retain_as_published;
    bool allowed; /* false if it subscribes, but the ACL keeps the topic from it */
};

/* Valid until the next plan is made. */
struct bk_plan {
    const struct bk_target *targets;
    size_t count;
    bool stored; /* a durable queue would take the message */
};

/* Reads content's topic, qos and path; sender, for No Local, may be NULL. Changes nothing. */
struct bk_plan bk_route_plan(struct bk_core *core, const struct bk_session *sender,
                             const struct bk_content *content);
/* Returns how many were offered the message. */
size_t bk_route_deliver(struct bk_core *core, struct bk_plan plan, struct bk_content *content);

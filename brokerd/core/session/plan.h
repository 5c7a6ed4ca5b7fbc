/* Works out who gets a message, and hands it to them. Overlapping subscriptions of one session
 * give one copy, at the highest QoS, with every subscription identifier. */
#pragma once

#include "brokerd/core/session/session.h"

struct bk_target {
    struct bk_session *session;
    uint32_t identified; /* the last of its matches that has an identifier, + 1 */
    uint8_t granted;
    bool retain_as_published;
    bool allowed; /* false if it subscribes, but the ACL keeps the topic from it */
};

/* Zeroed, it is empty. It keeps its memory from one message to the next. */
struct bk_plan {
    struct buf targets; /* struct bk_target */
    bool stored;        /* a durable queue would take the message */
    bool needs_sender;  /* a receiver does */
    uint8_t relay;      /* the highest enum bk_relay of the targets */
    size_t effort;      /* that making it took */
    uint64_t made_at;   /* see bk_sessions.subscription_changes */
    struct buf matches;
    struct buf identifiers;
};

void bk_plan_deinit(struct bk_plan *plan);
/* Reads content's topic and QoS; sender, for No Local, may be NULL. Changes nothing but plan. */
void bk_plan_make(struct bk_plan *plan, struct bk_sessions *sessions,
                  const struct bk_session *sender, const struct bk_content *content);
/* How content goes to one of the plan's targets. Borrows from plan until the next call. */
struct bk_delivery_options bk_plan_options(struct bk_plan *plan, const struct bk_target *target,
                                           const struct bk_content *content);
/* Whether a message with a QoS would have to wait for any of them. */
bool bk_plan_would_wait(const struct bk_plan *plan, struct bk_sessions *sessions);
/* Returns how many were offered the message. */
size_t bk_plan_carry_out(struct bk_plan *plan, struct bk_sessions *sessions,
                         struct bk_content *content);

/* False once a subscription has come or gone, as its targets may then have been freed. */
static inline bool bk_plan_current(const struct bk_plan *plan, const struct bk_sessions *sessions)
{
    return plan->made_at == sessions->subscription_changes;
}

static inline bool bk_target_observes(const struct bk_target *target)
{
    return target->session->receiver && target->session->receiver->type->observer;
}

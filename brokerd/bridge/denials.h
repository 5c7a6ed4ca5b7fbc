/* Which of a peer's "not authorized" to believe. It says that when its rules forbid a topic, but
 * also to every message while its source of rights is down, and that must cost none.
 *
 * A topic is believed to be forbidden once the peer has refused it, has then taken a later message,
 * and has refused it twice more, alone. That lasts while its refusals keep coming, until one of its
 * messages is taken. A peer that takes nothing at all is not believed, however long that lasts,
 * except for a topic that the rules have ceased to send: so its owner can clear the way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    BK_DENIALS_STRIKES = 2,
    BK_DENIALS_MEMORY_MS = 600000,
};

/* Starts zeroed. */
struct bk_denials {
    struct bk_denial *slots; /* NULL until the first refusal */
    uint64_t latest_taken;   /* the highest id of a message */
    int64_t believed_ms;     /* when one was last believed, or 0 */
};

/* How the refused message was sent. */
enum bk_denied {
    BK_DENIED_AMONG_OTHERS,
    BK_DENIED_ALONE,
    BK_DENIED_ALONE_WITHOUT_RULE, /* the one that queued it has been removed */
    BK_DENIED_AS_PROBE,
};

void bk_denials_deinit(struct bk_denials *denials);

/* In these, topic is a hash of all that the peer's rules may go by. */

/* True if the message is to be given up. */
bool bk_denials_refused(struct bk_denials *denials, uint64_t topic, uint64_t message_id,
                        enum bk_denied how, int64_t now_ms);
/* Needed only while they are in use. */
void bk_denials_taken(struct bk_denials *denials, uint64_t topic, uint64_t message_id);
/* Whether a probe on this topic would tell nothing new. */
bool bk_denials_expect(const struct bk_denials *denials, uint64_t topic, int64_t now_ms);

static inline bool bk_denials_in_use(const struct bk_denials *denials)
{
    return denials->slots;
}

/* Whether the peer has lately shown that it forbids some of what we send. */
static inline bool bk_denials_are_usual(const struct bk_denials *denials, int64_t now_ms)
{
    return denials->believed_ms && now_ms - denials->believed_ms < BK_DENIALS_MEMORY_MS;
}

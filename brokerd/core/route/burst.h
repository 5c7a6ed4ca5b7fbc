/* The messages that one read of a socket brings mostly share a topic. No right or rule can change
 * between them, so the verdict on one, and its plan, hold for the next of the same kind.
 *
 * Whoever publishes in a burst calls bk_burst_end() before its first message, and after anything
 * but publishing and acknowledging. */
#pragma once

#include "brokerd/core/api/content.h"

struct bk_session;

/* The message that the router's plan was made for. It was allowed, and no rule applied to it. */
struct bk_burst {
    const struct bk_session *sender; /* NULL for none */
    uint8_t qos;
    bool retain;
    uint8_t topic_len;
    uint8_t topic[UINT8_MAX];
};

static inline void bk_burst_end(struct bk_burst *burst)
{
    burst->sender = NULL;
}

static inline void bk_burst_note(struct bk_burst *burst, const struct bk_session *sender,
                                 const struct bk_content *content)
{
    if (content->topic.len > sizeof burst->topic)
        return;
    burst->sender = sender;
    burst->qos = content->qos;
    burst->retain = content->retain;
    burst->topic_len = (uint8_t)content->topic.len;
    bytes_put(burst->topic, content->topic);
}

/* sender is not NULL. Topics mostly differ at their ends. */
static inline bool bk_burst_repeats(const struct bk_burst *burst, const struct bk_session *sender,
                                    const struct bk_content *content)
{
    return burst->sender == sender && burst->qos == content->qos &&
           burst->retain == content->retain &&
           burst->topic[burst->topic_len - 1] == content->topic.ptr[content->topic.len - 1] &&
           bytes_equal(bytes_of(burst->topic, burst->topic_len), content->topic);
}

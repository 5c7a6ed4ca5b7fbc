/* Notices a sender that takes up another's message: it publishes the same topic and payload a
 * moment later, and neither has done so before. A probe never does that, as it sends only its own.
 * So this shows a ring that hides its tracers, by raising them to a fixed QoS (see loops.h). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { BK_ORIGINS_SLOTS = 1024, BK_ORIGINS_TAKERS = 256 };

/* The keys are those of struct bk_pass. */
struct bk_sighting {
    uint64_t digest;
    uint64_t key;
    uint64_t topic_key;
    bool is_new; /* its sender has not just sent the same */
};

/* Starts zeroed. */
struct bk_origins {
    struct bk_first_sender {
        uint64_t digest;
        uint64_t key;
        int64_t until_ms; /* 0 once it has come again */
    } firsts[BK_ORIGINS_SLOTS];
    struct bk_taker {
        uint64_t topic_key;
        int64_t until_ms;
    } takers[BK_ORIGINS_TAKERS];
};

/* A message passes on its way to a bridge. */
void bk_origins_note(struct bk_origins *origins, struct bk_sighting seen, int64_t now_ms);
/* Whether that sender has lately taken up a message on that topic. */
bool bk_origins_takes_up(const struct bk_origins *origins, uint64_t topic_key, int64_t now_ms);

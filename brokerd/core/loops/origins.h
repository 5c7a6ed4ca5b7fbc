/* Notices a sender that takes up the messages of others: it publishes the same topic and payload a
 * moment later, and neither has just done so before. Once may be chance, or how a probe is started.
 * Two different payloads show that it passes on what it is given, even if it hides its tracers by
 * raising them to a fixed QoS (see loops.h). */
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
        uint64_t digest; /* of the latest that it took up */
        int64_t until_ms;
        bool took_two;
    } takers[BK_ORIGINS_TAKERS];
};

/* A message passes on its way to a bridge. */
void bk_origins_note(struct bk_origins *origins, struct bk_sighting seen, int64_t now_ms);
/* Whether that sender has lately taken up two payloads on that topic. */
bool bk_origins_takes_up(const struct bk_origins *origins, uint64_t topic_key, int64_t now_ms);

/* Counts how often each message has passed in a row, and knows which are to be dropped once a loop
 * is proved (see loops.h). A key stands for a sender, a topic and a payload. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BK_REPEATS_SLOTS = 2048, BK_REPEATS_TOPICS = 1024 };

/* A message that has been passing with no gap above BK_LAPS_QUICK_MS, or that of its guard. */
struct bk_run {
    uint64_t key;
    int64_t first_ms;
    int64_t last_ms;
    int64_t expires_ms;
    int64_t testable_ms;
    uint32_t count;
    uint32_t test_at; /* it is not tested again before this count */
    uint32_t max_gap_ms;
    bool cleared; /* it has gone on while its ways were held */
    bool on_looping_topic;
    bool is_firmly_guarded;
};

/* Until when repeats are dropped, and how far apart they may come. */
struct bk_guard {
    int64_t until_ms;
    int64_t gap_ms;
};

/* Starts zeroed. */
struct bk_repeats {
    int64_t bridges_until_ms; /* of the guard on all that passes from one bridge to another */
    int64_t firm_until_ms;    /* after which that drops QoS 0 alone */
    struct bk_guard slow;     /* widens its gap for a while */
    int64_t topics_until_ms;
    struct bk_looping_topic {
        uint64_t key; /* of the sender and the topic */
        struct bk_guard guard;
        bool is_firm; /* otherwise QoS 0 alone is dropped */
    } topics[BK_REPEATS_TOPICS];
    struct bk_run runs[BK_REPEATS_SLOTS];
};

/* NULL if another message has its slot. */
struct bk_run *bk_repeats_count(struct bk_repeats *repeats, uint64_t key, uint64_t topic_key,
                                int64_t now_ms);
/* Whether the copy that was just counted is to be dropped. */
bool bk_repeats_forbid(const struct bk_repeats *repeats, const struct bk_run *run,
                       bool between_bridges, uint8_t qos, int64_t now_ms);
void bk_repeats_guard_topic(struct bk_repeats *repeats, uint64_t topic_key, struct bk_guard guard,
                            bool is_firm, int64_t now_ms);
void bk_repeats_end_guards(struct bk_repeats *repeats);

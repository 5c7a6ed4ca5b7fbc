/* The last test before a message with a QoS is dropped (see loops.h).
 *
 * A probe that sends the same bytes again whenever they arrive at the far broker follows every hold
 * as a loop does. But it chooses its own QoS, while a broker passes a message on at no more than it
 * came with. So one copy, the tracer, goes out at a lower QoS. Only a loop brings that back. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { BK_TRACER_SLOTS = 64 };

/* What a test has found. */
struct bk_proof {
    int64_t lap_ms;  /* at least the lap; 0 for no proof */
    bool any_client; /* may be its way on */
    bool is_flood;   /* then all topics between bridges are guarded, and not just its own */
    bool is_slow;    /* and their repeats may come a lap apart */
    bool is_firm;    /* the sender passes on what it is given, so any QoS may be dropped */
};

struct bk_sign {
    uint64_t key; /* of a sender, a topic and a payload */
    uint8_t qos;
};

struct bk_tracer {
    struct bk_sign suspect;
    uint64_t topic_key;
    int64_t awaited_until_ms;
    int64_t returned_until_ms; /* it came late, and counts if the suspect follows by then */
    int64_t spared_until_ms;
    struct bk_proof proof;
    uint32_t sent;
};

/* Starts zeroed. */
struct bk_tracers {
    struct bk_tracer slots[BK_TRACER_SLOTS];
};

/* Notes that one goes out. */
void bk_tracer_send(struct bk_tracers *tracers, struct bk_sign suspect, uint64_t topic_key,
                    struct bk_proof proof, int64_t now_ms);
/* A message passes. Gives the proof, now firm, if its tracer has come back. */
struct bk_proof bk_tracer_pass(struct bk_tracers *tracers, struct bk_sign message, int64_t now_ms);
/* Whether its tracer has stayed away, and no test is due yet. */
bool bk_tracer_spares(const struct bk_tracers *tracers, struct bk_sign message, int64_t now_ms);

/* How fast a bridge may send: what its settings allow, narrowed by what its peer has shown.
 *
 * After any trouble the window is 1, since only then can no message overtake one that the peer has
 * refused. It doubles while messages wait and all goes well. A peer that is overloaded also sets a
 * ceiling on it, and one that discards in silence a rate; both are eased from time to time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bk_pace {
    double set_rate;     /* messages a second; 0 for no limit */
    double learned_rate; /* likewise */
    double next_ms;      /* when the next message may go */

    size_t window;
    size_t ceiling;
    size_t taken;      /* since the window last changed */
    int64_t growth_ms; /* how long it must hold before it doubles */
    int64_t grows_ms;

    int64_t troubled_ms;
    int64_t eased_ms;
    unsigned failed_easings;

    /* Of the messages that the peer has taken on this connection. */
    int64_t second_ms;
    size_t in_second;
    size_t busiest_second;
};

/* Forgets all that was learned. */
void bk_pace_init(struct bk_pace *pace, double set_rate);
void bk_pace_connected(struct bk_pace *pace);

static inline bool bk_pace_allows(const struct bk_pace *pace, int64_t now_ms)
{
    return pace->next_ms <= (double)now_ms;
}

void bk_pace_sent(struct bk_pace *pace, int64_t now_ms);
/* more_wait: there are messages that have not been sent. */
void bk_pace_taken(struct bk_pace *pace, bool more_wait, int64_t now_ms);

/* For trouble that may have nothing to do with the load. */
void bk_pace_narrow(struct bk_pace *pace);
/* The peer has refused a message, or with `silently` has left it unanswered. */
void bk_pace_overloaded(struct bk_pace *pace, size_t in_flight, bool silently, int64_t now_ms);

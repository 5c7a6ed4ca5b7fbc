/* The echoes that a peer owes, if it sends back whatever we publish under a filter that we
 * subscribe to. One is cancelled for each message sent, so equal messages of others still pass. An
 * echo that is forgotten only arrives as a second copy, and goes no further. */
#pragma once

#include "common/base/bytes.h"
#include "common/containers/list.h"
#include "common/containers/table.h"

enum { BK_ECHO_MAX_KINDS = 200000, BK_ECHO_PATIENCE_MS = 60000 };

/* Starts zeroed. */
struct bk_echoes {
    /* Optional: told how many are now owed of a kind that is to be stored. */
    void (*changed)(struct bk_echoes *echoes, struct hash128 digest, uint32_t owed);
    struct table by_digest;
    struct table in_flight; /* digests by packet id, since a payload may leave memory meanwhile */
    struct list owed;       /* oldest first, as is the next */
    struct list paid;       /* the latest, which the peer may send again */
    size_t paid_count;
    int64_t resumed_ms;
    int64_t cancelled_ms;
};

/* Stands for a message. It is the same in every run with that seed. */
struct hash128 bk_echo_digest(uint64_t seed, struct bytes topic, struct bytes payload);

/* Forgets them all, and with `tell` calls changed. Leaves it usable. */
void bk_echoes_clear(struct bk_echoes *echoes, bool tell);

void bk_echoes_expect(struct bk_echoes *echoes, struct hash128 digest, bool stored, int64_t now_ms);
bool bk_echoes_know(const struct bk_echoes *echoes, struct hash128 digest);
/* Keeps the digest of the message that is sent under a packet id. The second takes it back out, and
 * is false if there is none. */
void bk_echoes_keep(struct bk_echoes *echoes, uint16_t packet_id, struct hash128 digest);
bool bk_echoes_take(struct bk_echoes *echoes, uint16_t packet_id, struct hash128 *digest);
/* The peer has refused that message. */
void bk_echoes_withdraw(struct bk_echoes *echoes, struct hash128 digest);
/* Whether a message is an echo. dup is its DUP flag. */
bool bk_echoes_cancel(struct bk_echoes *echoes, struct hash128 digest, bool dup, int64_t now_ms);
/* The peer may drop a message unannounced, whose entry must not cancel another for ever. True if no
 * echo at all has come since one of those was sent. */
bool bk_echoes_forget_overdue(struct bk_echoes *echoes, int64_t now_ms);
/* After an outage, through which the peer kept them, the wait for every echo starts again. */
void bk_echoes_resume(struct bk_echoes *echoes, int64_t now_ms);

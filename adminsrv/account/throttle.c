#include "adminsrv/account/throttle.h"

#include <string.h>

static struct adm_suspect suspect_of(const struct address *from)
{
    struct adm_suspect suspect = { 0 };
    struct address network = address_network(from);
    memcpy(suspect.network, network.ip, sizeof suspect.network);
    return suspect;
}

static struct adm_suspect *find(struct adm_throttle *throttle, const struct address *from)
{
    struct adm_suspect wanted = suspect_of(from);
    for (size_t i = 0; i < throttle->count; i++) {
        if (memcmp(throttle->suspects[i].network, wanted.network, sizeof wanted.network) == 0)
            return &throttle->suspects[i];
    }
    return NULL;
}

static struct adm_suspect *make_room(struct adm_throttle *throttle)
{
    if (throttle->count < ADM_THROTTLE_ADDRESSES)
        return &throttle->suspects[throttle->count++];
    struct adm_suspect *oldest = throttle->suspects;
    for (size_t i = 1; i < throttle->count; i++) {
        if (throttle->suspects[i].failed_ms < oldest->failed_ms)
            oldest = &throttle->suspects[i];
    }
    return oldest;
}

unsigned adm_throttle_wait_s(struct adm_throttle *throttle, const struct address *from,
                             int64_t now_ms)
{
    const struct adm_suspect *suspect = find(throttle, from);
    if (!suspect || suspect->failures < ADM_THROTTLE_FREE_FAILURES)
        return 0;
    unsigned doublings = suspect->failures - ADM_THROTTLE_FREE_FAILURES;
    int64_t wait_s = doublings < 16 ? 1 << doublings : ADM_THROTTLE_MAX_WAIT_S;
    if (wait_s > ADM_THROTTLE_MAX_WAIT_S)
        wait_s = ADM_THROTTLE_MAX_WAIT_S;
    int64_t left_ms = suspect->failed_ms + wait_s * 1000 - now_ms;
    return left_ms > 0 ? (unsigned)((left_ms + 999) / 1000) : 0;
}

void adm_throttle_failed(struct adm_throttle *throttle, const struct address *from, int64_t now_ms)
{
    struct adm_suspect *suspect = find(throttle, from);
    if (!suspect) {
        suspect = make_room(throttle);
        *suspect = suspect_of(from);
    }
    if (now_ms - suspect->failed_ms > ADM_THROTTLE_FORGET_MS)
        suspect->failures = 0;
    suspect->failures++;
    suspect->failed_ms = now_ms;
}

void adm_throttle_succeeded(struct adm_throttle *throttle, const struct address *from)
{
    struct adm_suspect *suspect = find(throttle, from);
    if (suspect)
        *suspect = throttle->suspects[--throttle->count];
}

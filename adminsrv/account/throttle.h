/* Slows down password guessing by address: after a few failures, each further one doubles the
 * wait. An IPv6 /64 counts as one address. A zeroed throttle is empty; the caller locks. */
#pragma once

#include "common/base/address.h"

enum {
    ADM_THROTTLE_FREE_FAILURES = 5,
    ADM_THROTTLE_MAX_WAIT_S = 300,
    ADM_THROTTLE_FORGET_MS = 15 * 60 * 1000,
    ADM_THROTTLE_ADDRESSES = 1024, /* past this, the one that failed longest ago is forgotten */
};

struct adm_throttle {
    size_t count;
    struct adm_throttle_entry {
        uint8_t network[16];
        unsigned failures;
        uint64_t target; /* the account that they were for; 0 if none */
        bool several_targets;
        int64_t failed_ms;
    } entries[ADM_THROTTLE_ADDRESSES];
};

/* 0 if the address may try now. */
unsigned adm_throttle_wait_s(struct adm_throttle *throttle, const struct address *from,
                             int64_t now_ms);
/* account is a number for the administrator whose name was given, or 0 if nobody has that name.
 * A success forgives only the failures at its own account: otherwise a viewer could guess
 * another's password for ever, by logging in between the guesses. */
void adm_throttle_failed(struct adm_throttle *throttle, const struct address *from,
                         uint64_t account, int64_t now_ms);
void adm_throttle_succeeded(struct adm_throttle *throttle, const struct address *from,
                            uint64_t account);

/* Bytes that are ready for a socket. Small packets are copied into recycled segments; a large
 * payload is referred to. Zeroed, it is empty and holds no memory. */
#pragma once

#include "brokerd/core/api/content.h"

struct bk_account;
struct bk_accounts;
struct bk_content;

struct bk_segments {
    struct bk_segment *first;
    struct bk_segment *last;
    struct bk_segment *returned; /* the last that came back unsent, until the socket has room */
    uint32_t unsent_bytes;
    uint32_t memory_bytes; /* without the bodies that it refers to */
};

/* The end of a large message's body, and the account that is charged for keeping that in memory.
 * It holds a reference to both. */
struct bk_shared_tail {
    struct bk_message *message;
    struct bk_account *account;
    uint32_t len;
    uint32_t charged_bytes;
};

struct bk_shared_tail bk_segments_hold(struct bk_accounts *accounts, struct bk_account *account,
                                       struct bk_content *content, size_t len);
void bk_segments_let_go(struct bk_accounts *accounts, struct bk_shared_tail tail);

void bk_segments_clear(struct bk_accounts *accounts, struct bk_segments *segments);
/* Adds size unset bytes, and returns them. */
uint8_t *bk_segments_extend(struct bk_accounts *accounts, struct bk_segments *segments,
                            size_t size);
/* Takes tail. */
void bk_segments_share(struct bk_accounts *accounts, struct bk_segments *segments,
                       struct bk_shared_tail tail);
/* Writes as much as conn takes. False if that was not all. */
bool bk_segments_write(struct bk_accounts *accounts, struct bk_segments *segments, void *conn);
/* Ends a loan of which sent bytes went out. The rest goes back to segments, ahead of all that was
 * not lent, or is dropped if that is NULL. */
void bk_segments_take_back(struct bk_accounts *accounts, struct bk_segments *segments, void *loan,
                           size_t sent);
/* Whether that leaves any. */
bool bk_segments_loan_exceeds(const void *loan, size_t sent);

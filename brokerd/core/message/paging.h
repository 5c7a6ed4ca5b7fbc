/* When memory is short, the body of a large message, its properties and payload, is let go and
 * later read back from the message's record. That serves retained and delayed messages, those in
 * flight, and those that backlogs share. The rest of a message stays in memory. */
#pragma once

#include "brokerd/core/message/message.h"

/* At the end of a turn, when nothing borrows a body: pages out the oldest until the rest fit. */
void bk_paging_trim(struct bk_base *base);
/* Has it paged out at the end of this turn, even if memory is not short. */
void bk_paging_cool(struct bk_base *base, struct bk_message *message);
/* For one that has just been loaded from record: pages it out if memory is short. */
void bk_paging_loaded(struct bk_base *base, struct bk_message *message,
                      const struct bk_record *record);

/* Whether its body is in memory. If not, and it is not known to be unreadable, it is asked for. */
bool bk_paging_need(struct bk_base *base, struct bk_message *message);
/* The answer for one that was asked for; record is NULL if there is none that makes sense. */
void bk_paging_found(struct bk_base *base, struct bk_message *message,
                     const struct bk_record *record);

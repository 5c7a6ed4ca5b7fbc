/* Who has lost acknowledged messages to a limit or to damage. Counters end with the process and
 * events may never be collected, so this is stored with the loss itself, and stays until the
 * administrator clears it. */
#pragma once

#include "brokerd/core/api/content.h"
#include "brokerd/core/base/base.h"

/* A few sessions are named. The first entry has no name, and sums up the others. */
enum { BK_LOSS_ENTRIES = 21 };

/* Zeroed, it is empty and holds no memory. */
struct bk_loss_list {
    struct bk_loss *entries;
    uint32_t unstored; /* a bit for each entry */
    uint32_t stored;
};

void bk_loss_list_deinit(struct bk_loss_list *losses);
void bk_loss_list_add(struct bk_loss_list *losses, struct bk_base *base,
                      const struct bk_loss *loss);
/* One message that was in no queue, under the name of its sender. */
void bk_loss_list_add_sent(struct bk_loss_list *losses, struct bk_base *base,
                           const struct bk_content *content, enum reason why);
/* False if the record makes no sense. */
bool bk_loss_list_restore(struct bk_loss_list *losses, const struct bk_record *record);
/* Before the journal goes to the store: writes the entries that have changed. */
void bk_loss_list_store(struct bk_loss_list *losses, struct bk_base *base);
void bk_loss_list_rewrite(struct bk_loss_list *losses, struct bk_base *base);
void bk_loss_list_clear(struct bk_loss_list *losses, struct bk_base *base);

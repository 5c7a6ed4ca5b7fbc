/* Messages published to $delayed/{seconds}/{topic}, until they are due. */
#pragma once

#include "brokerd/core/session.h"

enum { BK_MAX_DELAY_S = 4294967 };

struct bk_delayed {
    struct tree_node by_id;     /* in core->delayed; the id is message->id */
    struct bk_message *message; /* under its inner topic */
    struct tree_node by_due;    /* in core->delayed_by_due */
    int64_t due_ms;
    struct list_node in_owner;
    struct bk_owner *owner;             /* who sent it; the broker stands for the administrator */
    struct bk_credentials *credentials; /* may be NULL */
};

struct bk_delayed_key {
    int64_t due_ms;
    uint64_t id;
};

tree_compare_fn bk_delayed_compare;
tree_compare_fn bk_delayed_compare_due;

/* Splits "$delayed/{seconds}/{topic}". Any other topic is left whole, with a delay of 0. False if
 * it starts with "$delayed/" and the rest is wrong. */
bool bk_delayed_split(struct bytes text, uint32_t *delay_s, struct bytes *topic);

/* By count, and by bytes: they may take as many again as maxTotalQueuedBytes. */
bool bk_delayed_fits(const struct bk_core *core, const struct bk_content *content);
/* sender is NULL for the administrator. */
void bk_delayed_hold(struct bk_core *core, const struct bk_session *sender,
                     struct bk_content *content, uint32_t delay_s);
/* Links one in; takes the reference and the credentials. Stores nothing. */
struct bk_delayed *bk_delayed_add(struct bk_core *core, struct bk_message *message, int64_t due_ms,
                                  const struct bk_identity *sender,
                                  struct bk_credentials *credentials);
void bk_delayed_remove(struct bk_core *core, struct bk_delayed *delayed);
/* Removes it, and counts it as lost. */
void bk_delayed_drop(struct bk_core *core, struct bk_delayed *delayed, enum reason why);
/* When the first is due, or BK_NEVER. */
int64_t bk_delayed_due_ms(const struct bk_core *core);
/* Publishes it, unless its sender is shut out at present, and removes it. */
void bk_delayed_release_first(struct bk_core *core);

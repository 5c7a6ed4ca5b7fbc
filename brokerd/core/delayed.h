/* Messages published to $delayed/{seconds}/{topic}, until they are due. */
#pragma once

#include "brokerd/core/message.h"

enum { BK_MAX_DELAY_S = 4294967 };

struct bk_delayed {
    struct tree_node by_id;     /* in core->delayed; the id is message->id */
    struct bk_message *message; /* under its inner topic */
    struct heap_node timer;
    int64_t due_ms;
};

tree_compare_fn bk_delayed_compare;

/* Splits "$delayed/{seconds}/{topic}". Any other topic is left whole, with a delay of 0. False if
 * it starts with "$delayed/" and the rest is wrong. */
bool bk_delayed_split(struct bytes text, uint32_t *delay_s, struct bytes *topic);

void bk_delayed_hold(struct bk_core *core, struct bk_content *content, uint32_t delay_s);
/* Links one in; takes the reference. Stores nothing. */
struct bk_delayed *bk_delayed_add(struct bk_core *core, struct bk_message *message, int64_t due_ms);
void bk_delayed_remove(struct bk_core *core, struct bk_delayed *delayed);
/* Publishes and removes it, and with it any that are older and due at the same moment. */
void bk_delayed_timeout(struct bk_core *core, struct bk_delayed *delayed);

/* A backlog normally holds its own copy of each message. Where many backlogs hold the same one,
 * such as a firmware image for a fleet, they refer to its record instead, and a pin counts those
 * references. So a pin costs memory, and is made only where it saves much more disk. */
#pragma once

#include "brokerd/core/queue/queue.h"

/* Whether a message that is about to go into a backlog should be referred to. */
bool bk_pins_worthwhile(const struct bk_queues *queues, const struct bk_message *message);
/* Adds one reference. */
void bk_pins_add(struct bk_queues *queues, struct bk_message *message);
/* Takes one away, and returns a reference to the message; NULL if there is no such pin. */
struct bk_message *bk_pins_take(struct bk_queues *queues, uint64_t record_id);
/* Stores nothing. */
void bk_pins_restore(struct bk_queues *queues, struct bk_message *message, uint64_t count);
/* For when no backlog is left. Pins remain only if the chunks that referred to them were lost. */
void bk_pins_clear(struct bk_queues *queues);
/* For writing everything again: first the one, and then the other. */
void bk_pins_forget_records(struct bk_queues *queues);
void bk_pins_rewrite(struct bk_queues *queues);

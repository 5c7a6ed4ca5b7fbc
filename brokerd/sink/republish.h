/* The loop's half of a sink that publishes. */
#pragma once

#include "brokerd/core/receiver.h"
#include "brokerd/sink/lineage.h"
#include "brokerd/sink/target/target.h"

/* Zeroed to start with, but for the first member. */
struct bk_republisher {
    struct bk_lineages *lineages;
    uint64_t lineage;       /* of the row that is being published */
    struct bk_rates *rates; /* released with free() */
    uint64_t refusals;      /* which the core has counted as the receiver's losses */
    const char *why;        /* of the latest failure */
};

/* What a row inherits from the message that it is made of, or 0. */
uint64_t bk_republish_inheritance(struct bk_republisher *republisher, struct bk_core *core,
                                  const struct bk_content *source);
/* The message that a row becomes. It borrows from row. */
struct bk_content bk_republish_content(const struct sink_publish *settings,
                                       const struct bk_output *row);
/* Why that cannot be published, or NULL. Publishing has further limits, which come and go. */
const char *bk_republish_refusal(struct bk_core *core, const struct bk_content *content);

/* Goes on with the rows from batch->taken, for as long as one turn allows. So BK_SEND_TAKEN may
 * leave some. */
enum bk_send_outcome bk_republish(struct bk_republisher *republisher, struct bk_core *core,
                                  struct bk_receiver *receiver, const struct sink_publish *settings,
                                  struct bk_batch *batch);

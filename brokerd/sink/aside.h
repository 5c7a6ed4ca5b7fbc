/* The messages that one sink has set aside. They are kept whole, and not as rows, so that a retry
 * goes by the rule as it is then. Any thread; a function that takes a fault blocks. */
#pragma once

#include "brokerd/sink/aside_file.h"
#include "brokerd/sink/item.h"

enum { BK_ASIDE_MAX_BYTES = 256 << 20 };

struct bk_aside;

/* Counted like a model: see model_ref(). It takes the sink to have none, until it is loaded. */
struct bk_aside *bk_aside_new(struct bk_aside_file *file, const char *sink);
bool bk_aside_load(struct bk_aside *aside, struct fault *fault);
/* The sink is gone. A worker that is still ending adds nothing more. */
void bk_aside_erase(struct bk_aside *aside);
/* Deletes what belongs to none of these sinks. */
bool bk_aside_prune(struct bk_aside_file *file, const struct sink_configs *sinks,
                    struct fault *fault);

uint64_t bk_aside_count(const struct bk_aside *aside);
bool bk_aside_has_retries(const struct bk_aside *aside);

/* Sets aside the items that are rejected, and deletes the retried ones that are done with. */
bool bk_aside_record(struct bk_aside *aside, struct list *items, struct fault *fault);
/* Appends the oldest of those that are to be retried. */
bool bk_aside_take_retries(struct bk_aside *aside, struct list *items, struct fault *fault);

/* Valid during the call. */
struct bk_aside_entry {
    int64_t id;
    const char *reason;
    bool retrying;
    struct query_message message;
};

/* Shows those from an id on, oldest first, until show returns false. */
bool bk_aside_list(struct bk_aside *aside, int64_t from,
                   bool (*show)(void *context, const struct bk_aside_entry *entry), void *context,
                   struct fault *fault);
/* These two are about the one with this id, or with 0 about all, and count them. */
bool bk_aside_retry(struct bk_aside *aside, int64_t id, int64_t *count, struct fault *fault);
bool bk_aside_delete(struct bk_aside *aside, int64_t id, int64_t *count, struct fault *fault);

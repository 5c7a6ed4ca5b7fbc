#include "brokerd/core/route/retained_log.h"

#include <stdlib.h>

#include "common/mqtt/topic.h"

struct entry {
    uint64_t id;
    struct bk_message *message; /* NULL once it is no longer retained */
};

struct bk_retained_log {
    struct buf entries;
    size_t removed; /* never more than half of them */
};

struct bk_retained_log *bk_retained_log_new(void)
{
    return mem_zalloc(sizeof(struct bk_retained_log));
}

void bk_retained_log_free(struct bk_retained_log *log)
{
    buf_deinit(&log->entries);
    free(log);
}

void bk_retained_log_add(struct bk_retained_log *log, struct bk_message *message)
{
    *BUF_PUSH(&log->entries, struct entry) = (struct entry){ message->id, message };
}

/* How many entries have a lower id. */
static size_t rank_of(const struct bk_retained_log *log, uint64_t id)
{
    size_t low = 0;
    for (size_t high = BUF_COUNT(&log->entries, struct entry); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (BUF_ITEMS(&log->entries, struct entry)[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void bk_retained_log_remove(struct bk_retained_log *log, const struct bk_message *message)
{
    struct entry *entries = BUF_ITEMS(&log->entries, struct entry);
    size_t count = BUF_COUNT(&log->entries, struct entry);
    size_t at = rank_of(log, message->id);
    if (at == count || entries[at].message != message)
        return;
    entries[at].message = NULL;
    if (++log->removed <= count / 2)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (entries[i].message)
            entries[kept++] = entries[i];
    }
    log->entries.len = kept * sizeof *entries;
    log->removed = 0;
}

struct bk_message *bk_retained_log_seek(const struct bk_retained_log *log, struct bytes filter,
                                        uint64_t *id, size_t *budget)
{
    size_t count = BUF_COUNT(&log->entries, struct entry);
    for (size_t i = rank_of(log, *id); i < count && *budget; i++) {
        struct entry entry = BUF_ITEMS(&log->entries, struct entry)[i];
        --*budget;
        *id = entry.id;
        if (entry.message && topic_matches(filter, bk_message_topic(entry.message)))
            return entry.message;
        ++*id;
    }
    return NULL;
}

struct bk_message *bk_retained_log_from(const struct bk_retained_log *log, uint64_t id,
                                        uint64_t sequence)
{
    for (size_t i = rank_of(log, id); i < BUF_COUNT(&log->entries, struct entry); i++) {
        struct bk_message *message = BUF_ITEMS(&log->entries, struct entry)[i].message;
        if (message && bk_message_sequence(message) >= sequence)
            return message;
    }
    return NULL;
}

#include "brokerd/core/session/loss_list.h"

#include <stdlib.h>

#include "brokerd/core/base/storage.h"
#include "common/base/mem.h"

/* A name stays at least this long, or a fleet that loses in turn would never be mailed about. */
enum { NAMED_MS = 3600 * 1000 };

static void set_names(struct bk_loss *entry, const struct bk_loss *loss)
{
    free((void *)entry->name.ptr);
    uint8_t *names = mem_alloc(loss->name.len + loss->username.len + 1);
    bytes_put(bytes_put(names, loss->name), loss->username);
    entry->kind = loss->kind;
    entry->name = (struct bytes){ names, loss->name.len };
    entry->username = (struct bytes){ names + loss->name.len, loss->username.len };
}

static struct bk_loss *entries_of(struct bk_loss_list *losses)
{
    if (!losses->entries)
        losses->entries = mem_zalloc(BK_LOSS_ENTRIES * sizeof *losses->entries);
    return losses->entries;
}

void bk_loss_list_deinit(struct bk_loss_list *losses)
{
    for (size_t i = 0; losses->entries && i < BK_LOSS_ENTRIES; i++)
        free((void *)losses->entries[i].name.ptr);
    free(losses->entries);
    *losses = (struct bk_loss_list){ 0 };
}

static void add_to(struct bk_loss_list *losses, size_t i, const struct bk_loss *loss)
{
    struct bk_loss *entry = &losses->entries[i];
    entry->count += loss->count;
    if (loss->last_utc_ms >= entry->last_utc_ms) {
        entry->last_utc_ms = loss->last_utc_ms;
        entry->reason = loss->reason;
    }
    losses->unstored |= 1U << i;
}

void bk_loss_list_add(struct bk_loss_list *losses, struct bk_base *base, const struct bk_loss *loss)
{
    struct bk_loss *entries = entries_of(losses);
    size_t stalest = 1;
    for (size_t i = 1; i < BK_LOSS_ENTRIES; i++) {
        if (entries[i].count && entries[i].kind == loss->kind &&
            bytes_equal(entries[i].name, loss->name)) {
            add_to(losses, i, loss);
            return;
        }
        if (entries[i].last_utc_ms < entries[stalest].last_utc_ms || !entries[i].count)
            stalest = entries[stalest].count ? i : stalest;
    }
    base->effort += BK_LOSS_ENTRIES;
    if (entries[stalest].count && loss->last_utc_ms - entries[stalest].last_utc_ms < NAMED_MS) {
        add_to(losses, 0, loss);
        return;
    }
    if (entries[stalest].count)
        add_to(losses, 0, &entries[stalest]);
    set_names(&entries[stalest], loss);
    entries[stalest].count = 0;
    entries[stalest].last_utc_ms = loss->last_utc_ms;
    add_to(losses, stalest, loss);
}

void bk_loss_list_add_sent(struct bk_loss_list *losses, struct bk_base *base,
                           const struct bk_content *content, enum reason why)
{
    bk_loss_list_add(losses, base,
                     &(struct bk_loss){ .name = content->sender,
                                        .username = content->sender_name,
                                        .reason = why,
                                        .count = 1,
                                        .last_utc_ms = base->clock.utc_ms });
}

bool bk_loss_list_restore(struct bk_loss_list *losses, const struct bk_record *record)
{
    const struct bk_loss_record *r = &record->loss;
    enum reason reason = REASON_NONE;
    while (reason < REASON_COUNT && !bytes_equal(bytes_str(reason_name(reason)), r->reason))
        reason++;
    if (record->id > BK_LOSS_ENTRIES || reason == REASON_COUNT)
        return false;
    struct bk_loss *entry = &entries_of(losses)[record->id - 1];
    *entry = (struct bk_loss){ .reason = reason,
                               .count = (uint64_t)r->count,
                               .last_utc_ms = r->last_ms };
    set_names(entry, &(struct bk_loss){
                         .kind = (uint8_t)r->kind, .name = r->name, .username = r->username });
    losses->stored |= 1U << (record->id - 1);
    return true;
}

void bk_loss_list_store(struct bk_loss_list *losses, struct bk_base *base)
{
    for (size_t i = 0; base->journal && losses->unstored >> i; i++) {
        const struct bk_loss *entry = &losses->entries[i];
        if (!(losses->unstored >> i & 1))
            continue;
        struct bk_record record = { .kind = BK_RECORD_LOSS, .id = i + 1 };
        record.loss = (struct bk_loss_record){ .kind = entry->kind,
                                               .name = entry->name,
                                               .username = entry->username,
                                               .reason = bytes_str(reason_name(entry->reason)),
                                               .count = (int64_t)entry->count,
                                               .last_ms = entry->last_utc_ms };
        bk_storage_put(base, &record, !(losses->stored >> i & 1));
    }
    losses->stored |= losses->unstored;
    losses->unstored = 0;
}

void bk_loss_list_rewrite(struct bk_loss_list *losses, struct bk_base *base)
{
    losses->unstored |= losses->stored;
    losses->stored = 0;
    bk_loss_list_store(losses, base);
}

void bk_loss_list_clear(struct bk_loss_list *losses, struct bk_base *base)
{
    for (size_t i = 0; base->journal && i < BK_LOSS_ENTRIES; i++) {
        if (losses->stored >> i & 1)
            bk_journal_delete(base->journal, BK_RECORD_LOSS, i + 1);
    }
    bk_loss_list_deinit(losses);
}

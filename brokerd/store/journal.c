#include "brokerd/store/journal.h"

#include "brokerd/store/change.h"

void bk_journal_create(struct bk_journal *journal, const struct bk_record *record)
{
    bk_change_write_record(&journal->pending,
                           journal->rewriting ? BK_ACTION_UPDATE : BK_ACTION_CREATE, record);
    journal->written++;
}

void bk_journal_update(struct bk_journal *journal, const struct bk_record *record)
{
    bk_change_write_record(&journal->pending, BK_ACTION_UPDATE, record);
    journal->written++;
}

void bk_journal_delete(struct bk_journal *journal, enum bk_record_kind kind, uint64_t id)
{
    struct bk_change change = { .action = BK_ACTION_DELETE, .kind = kind, .id = id };
    bk_change_write(&journal->pending, &change);
    journal->written++;
}

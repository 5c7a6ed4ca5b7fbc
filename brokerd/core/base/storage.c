#include "brokerd/core/base/storage.h"

enum { BEHIND_BYTES = 8 << 20, SWAMPED_BYTES = 512 << 20 };

enum state {
    WELL,
    BEHIND,  /* by BEHIND_BYTES */
    SWAMPED, /* slowing has not helped: it does not hold back clients that write once and leave */
    FAILING,
    FAILING_AND_BEHIND,
    STATE_COUNT,
};

#define OK BK_SERVE
#define WAIT BK_WAIT
#define NO BK_REFUSE

/* A will cannot be sent again, and a resumed session empties its queue and so frees the disk. Both
 * get past a failing store, but only until the unwritten changes pile up. */
/* clang-format off */
static const uint8_t verdicts[BK_REQUEST_COUNT][STATE_COUNT] = {
    /*                               well  behind swamped failing and behind */
    [BK_REQUEST_READ_ON] =         { OK,   WAIT,  WAIT,   OK,     OK },
    [BK_REQUEST_PUBLISH] =         { OK,   OK,    NO,     NO,     NO },
    [BK_REQUEST_FIRE_WILL] =       { OK,   OK,    NO,     OK,     NO },
    [BK_REQUEST_STORE_WILL] =      { OK,   OK,    OK,     NO,     NO },
    [BK_REQUEST_RECEIPT] =         { OK,   OK,    OK,     NO,     NO },
    [BK_REQUEST_CONNECT_CHANGE] =  { OK,   OK,    NO,     NO,     NO },
    [BK_REQUEST_CONNECT_RESUME] =  { OK,   OK,    NO,     OK,     NO },
    [BK_REQUEST_CONNECT_WILL] =    { OK,   OK,    NO,     OK,     OK },
    [BK_REQUEST_CONNECT_CLEAN] =   { OK,   OK,    OK,     OK,     OK },
    [BK_REQUEST_SUBSCRIBE] =       { OK,   OK,    OK,     NO,     NO },
    [BK_REQUEST_SUBSCRIBE_AGAIN] = { OK,   OK,    OK,     OK,     NO },
    [BK_REQUEST_UNSUBSCRIBE] =     { OK,   OK,    OK,     NO,     NO },
    [BK_REQUEST_ADMINISTER] =      { OK,   OK,    OK,     NO,     NO },
};
/* clang-format on */

static enum state state_of(const struct bk_journal *journal)
{
    size_t unwritten = journal->pending.len + journal->writing_bytes;
    if (journal->failing)
        return unwritten > BEHIND_BYTES ? FAILING_AND_BEHIND : FAILING;
    return unwritten <= BEHIND_BYTES ? WELL : unwritten <= SWAMPED_BYTES ? BEHIND : SWAMPED;
}

enum bk_verdict bk_storage_verdict(const struct bk_base *base, enum bk_request request)
{
    return base->journal ? verdicts[request][state_of(base->journal)] : BK_SERVE;
}

void bk_storage_put(struct bk_base *base, const struct bk_record *record, bool created)
{
    if (created)
        bk_journal_create(base->journal, record);
    else
        bk_journal_update(base->journal, record);
}

void bk_storage_put_broker_id(struct bk_base *base)
{
    struct bk_record record = { .kind = BK_RECORD_SESSION, .id = BK_STORED_BROKER_ID };
    record.session = (struct bk_session_record){ .kind = BK_STORED_BROKER_KIND,
                                                 .user_id = (int64_t)base->broker_id };
    bk_storage_put(base, &record, false);
}

void bk_storage_put_clock(struct bk_base *base)
{
    struct bk_record record = { .kind = BK_RECORD_CLOCK, .id = BK_CLOCK_ID };
    record.clock = bk_clock_read(&base->clock, base->io.clock_synchronized());
    bk_storage_put(base, &record, false);
    base->clock.stored_ms = base->clock.now_ms;
}

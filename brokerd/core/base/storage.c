#include "brokerd/core/base/storage.h"

enum state {
    WELL,
    BEHIND,
    SWAMPED, /* slowing has not helped: it does not hold back clients that write once and leave */
    FAILING,
    FAILING_AND_BEHIND,
    FAILING_AND_SWAMPED,
    STATE_COUNT,
};

#define OK BK_SERVE
#define WAIT BK_WAIT
#define NO BK_REFUSE

/* A will cannot be sent again, and a resumed session empties its queue and so frees the disk. Both
 * get past a failing store, but only until the unwritten changes pile up. */
/* clang-format off */
static const uint8_t verdicts[BK_REQUEST_COUNT][STATE_COUNT] = {
    /*                               well  behind swamped failing +behind +swamped */
    [BK_REQUEST_READ_ON] =         { OK,   WAIT,  WAIT,   OK,     OK,     OK },
    [BK_REQUEST_PUBLISH] =         { OK,   OK,    NO,     NO,     NO,     NO },
    [BK_REQUEST_FIRE_WILL] =       { OK,   OK,    NO,     OK,     NO,     NO },
    [BK_REQUEST_STORE_WILL] =      { OK,   OK,    OK,     NO,     NO,     NO },
    [BK_REQUEST_RECEIPT] =         { OK,   OK,    OK,     NO,     NO,     NO },
    [BK_REQUEST_CONNECT_CHANGE] =  { OK,   OK,    NO,     NO,     NO,     NO },
    [BK_REQUEST_CONNECT_RESUME] =  { OK,   OK,    NO,     OK,     NO,     NO },
    [BK_REQUEST_CONNECT_WILL] =    { OK,   OK,    NO,     OK,     OK,     OK },
    [BK_REQUEST_CONNECT_CLEAN] =   { OK,   OK,    OK,     OK,     OK,     OK },
    [BK_REQUEST_SUBSCRIBE] =       { OK,   OK,    OK,     NO,     NO,     NO },
    [BK_REQUEST_SUBSCRIBE_AGAIN] = { OK,   OK,    OK,     OK,     NO,     NO },
    [BK_REQUEST_UNSUBSCRIBE] =     { OK,   OK,    OK,     NO,     NO,     NO },
    [BK_REQUEST_ADMINISTER] =      { OK,   OK,    OK,     NO,     NO,     NO },
    [BK_REQUEST_SPILL] =           { OK,   WAIT,  NO,     NO,     NO,     NO },
    [BK_REQUEST_READ_BACK] =       { OK,   OK,    WAIT,   OK,     OK,     WAIT },
};
/* clang-format on */

static enum state state_of(const struct bk_base *base, const struct bk_journal *journal)
{
    size_t unwritten = journal->pending.len + journal->writing_bytes;
    int lag = (unwritten > base->budget.behind) + (unwritten > base->budget.swamped);
    return (enum state)((journal->failing ? FAILING : WELL) + lag);
}

enum bk_verdict bk_storage_verdict(const struct bk_base *base, enum bk_request request)
{
    if (!base->journal)
        return BK_SERVE;
    if (request >= BK_REQUEST_SPILL)
        return verdicts[request][state_of(base, base->journal)];
    return bk_base_applies_log(base) ? BK_SERVE : verdicts[request][state_of(base, base->promised)];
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

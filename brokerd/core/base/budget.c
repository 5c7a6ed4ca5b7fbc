#include "brokerd/core/base/budget.h"

#include "common/mqtt/packet.h"

#define MIB (UINT64_C(1) << 20)

/* The program itself, with the store's caches. */
#define FIXED_BYTES (24 * MIB)
/* So that short queues do not also mean few subscriptions and small packets. */
#define LEAST_QUOTA (64 * MIB)

/* A limit that a user chose for the queues also bounds the sessions and the buffers. */
static uint64_t within_quota(uint64_t share, const struct broker_settings *settings)
{
    uint64_t chosen = settings->max_total_queued_bytes;
    return !chosen || chosen == FIELD_AUTOMATIC ? share
                                                : bk_least(share, bk_most(chosen, LEAST_QUOTA));
}

/* When something else fills the disk, the limit follows it down only as far as what is held. */
static uint64_t quarter_of_disk(const struct bk_budget *budget, const struct bk_journal *journal,
                                uint64_t queued_bytes)
{
    if (!journal->room_bytes)
        return 0;
    uint64_t held = budget->queued ? bk_least(budget->queued, queued_bytes) : queued_bytes;
    return bk_most(journal->room_bytes / 4, held);
}

void bk_budget_divide(struct bk_budget *budget, const struct broker_settings *settings,
                      const struct bk_journal *journal, uint64_t queued_bytes)
{
    /* The rest is for the allocator's waste, and for whatever else runs under the same cap. */
    uint64_t memory = settings->max_memory_bytes == FIELD_AUTOMATIC ? budget->machine / 4 * 3
                                                                    : settings->max_memory_bytes;
    uint64_t fixed = FIXED_BYTES + budget->threads;
    uint64_t part =
        (!memory ? BK_NO_MEMORY_LIMIT : bk_most(memory, fixed + FIXED_BYTES) - fixed) / 32;
    uint64_t packet = settings->max_packet_size ? settings->max_packet_size : MQTT_MAX_REMAINING;

    uint64_t queued = settings->max_total_queued_bytes;
    if (!journal)
        queued = queued ? bk_least(queued, 14 * part) : 14 * part;
    else if (queued == FIELD_AUTOMATIC)
        queued = quarter_of_disk(budget, journal, queued_bytes);
    uint64_t window = bk_least(settings->queue_window_bytes, 2 * part);

    *budget = (struct bk_budget){
        .machine = budget->machine,
        .threads = budget->threads,
        .spills = journal,
        .memory = memory,
        .queued = queued,
        .window = window,
        .chunk = bk_least(window / 8, 64 << 10),
        .flight = bk_least(2 * part, queued ? queued / 2 : BK_NO_MEMORY_LIMIT),
        .qos0 = 2 * part,
        .bodies = 3 * part,
        .pins = part,
        .retained = 6 * part,
        .delayed = part,
        .messages = (journal ? 16 : 24) * part,
        .sessions = within_quota(4 * part, settings),
        /* Whatever the settings, a packet that they allow must fit, coming in and going out. */
        .buffers = bk_most(within_quota(4 * part, settings),
                           bk_most(2 * packet + MIB, bk_least(4 * packet, 4 * part))),
        .login = bk_least(part, 64 * MIB),
        /* The one share that overlaps the others: few fleets fill it and them too. */
        .connections = 16 * part,
        .seen = bk_most(4 * MIB, bk_least(2 * part, 32 * MIB)),
        .spare = bk_least(part / 2, 16 * MIB),
        .saved_rates = bk_least(part / 2, 16 * MIB),
        .behind = bk_least(part / 2, 8 * MIB),
        .swamped = bk_least(bk_most(2 * part, 2 * packet), 512 * MIB),
    };
}

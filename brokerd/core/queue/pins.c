#include "brokerd/core/queue/pins.h"

#include <stdlib.h>

#include "brokerd/core/base/storage.h"
#include "brokerd/core/message/paging.h"
#include "brokerd/core/message/stored.h"
#include "common/base/mem.h"

enum { WORTHWHILE_BYTES = 64 << 10 };

struct pin {
    struct table_node by_id;
    struct list_node in_all;
    struct bk_message *message;
    uint64_t count;
};

static struct pin *pin_of(const struct list_node *node)
{
    return CONTAINER_OF(node, struct pin, in_all);
}

static struct pin *find(const struct bk_queues *queues, uint64_t record_id)
{
    for (struct table_node *n = table_find(&queues->pins, bytes_hash(BYTES(""), record_id)); n;
         n = table_find_next(n)) {
        struct pin *pin = CONTAINER_OF(n, struct pin, by_id);
        if (bk_message_record_id(pin->message) == record_id)
            return pin;
    }
    return NULL;
}

static size_t memory_of(const struct bk_base *base, const struct bk_message *message)
{
    return sizeof(struct pin) +
           bk_message_resident_size(base, bk_message_size(message), bk_message_body_len(message));
}

bool bk_pins_worthwhile(const struct bk_queues *queues, const struct bk_message *message)
{
    const struct bk_base *base = queues->base;
    if (message->pinned || bk_message_is_paged_out(message))
        return true;
    /* A limit that a user chose counts each message once, as it did before it went to disk. */
    uint64_t total = base->settings.max_total_queued_bytes;
    uint64_t least = total && total != FIELD_AUTOMATIC ? 1 : WORTHWHILE_BYTES;
    return (uint64_t)(message->queued - 1) * bk_message_size(message) >= least &&
           queues->pin_bytes < base->budget.pins;
}

static void store(struct bk_base *base, const struct pin *pin, bool created)
{
    struct bk_record record = { .kind = BK_RECORD_PIN, .id = bk_message_record_id(pin->message) };
    record.pin.count = (int64_t)pin->count;
    if (created)
        bk_stored_create(base, &record, pin->message);
    else
        bk_journal_update(base->journal, &record);
}

/* The message counts once towards the total. Owners are charged for their references. */
static struct pin *pin_new(struct bk_queues *queues, struct bk_message *message, uint64_t count)
{
    struct pin *pin = mem_alloc(sizeof *pin);
    *pin = (struct pin){ .message = message, .count = count };
    table_insert(&queues->pins, &pin->by_id, bytes_hash(BYTES(""), bk_message_record_id(message)));
    list_append(&queues->all_pins, &pin->in_all);
    queues->pin_bytes += memory_of(queues->base, message);
    message->refs++;
    message->pinned = true;
    bk_account_charge_shared(queues->accounts, queues->accounts->broker, BK_QUEUED_BYTES, 0,
                             message->queued++ ? 0 : bk_message_size(message));
    bk_paging_cool(queues->base, message);
    return pin;
}

static void pin_free(struct bk_queues *queues, struct pin *pin)
{
    struct bk_message *message = pin->message;
    table_remove(&queues->pins, &pin->by_id);
    list_remove(&queues->all_pins, &pin->in_all);
    queues->pin_bytes -= memory_of(queues->base, message);
    message->pinned = false;
    bk_account_refund_shared(queues->accounts, queues->accounts->broker, BK_QUEUED_BYTES, 0,
                             --message->queued ? 0 : bk_message_size(message));
    if (queues->base->journal)
        bk_stored_delete(queues->base, BK_RECORD_PIN, bk_message_record_id(message), message);
    bk_message_unref(queues->base, message);
    free(pin);
}

void bk_pins_add(struct bk_queues *queues, struct bk_message *message)
{
    bool created = !message->pinned;
    struct pin *pin =
        created ? pin_new(queues, message, 0) : find(queues, bk_message_record_id(message));
    pin->count++;
    store(queues->base, pin, created);
}

struct bk_message *bk_pins_take(struct bk_queues *queues, uint64_t record_id)
{
    struct pin *pin = find(queues, record_id);
    if (!pin)
        return NULL;
    struct bk_message *message = pin->message;
    message->refs++;
    if (--pin->count)
        store(queues->base, pin, false);
    else
        pin_free(queues, pin);
    return message;
}

void bk_pins_restore(struct bk_queues *queues, struct bk_message *message, uint64_t count)
{
    message->stored++;
    pin_new(queues, message, count);
}

void bk_pins_clear(struct bk_queues *queues)
{
    while (queues->all_pins.first)
        pin_free(queues, pin_of(queues->all_pins.first));
}

void bk_pins_forget_records(struct bk_queues *queues)
{
    LIST_EACH (node, &queues->all_pins)
        bk_stored_forget(pin_of(node)->message);
}

void bk_pins_rewrite(struct bk_queues *queues)
{
    LIST_EACH (node, &queues->all_pins)
        store(queues->base, pin_of(node), true);
}

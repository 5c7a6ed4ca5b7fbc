/* What holds for a rig whatever its peers have done. */
#pragma once

#include "brokerd/core/base/storage.h"
#include "brokerd/core/route/lifetime.h"
#include "brokerd/core/test_rig.h"

/* Chunks, and messages that may be paged out, which only the disk has. */
static inline void keep_what_memory_lacks(const struct rig *rig, struct bk_overlay *to)
{
    struct buf kept = { 0 };
    struct bk_change *held = bk_overlay_sorted(&rig->disk);
    for (size_t i = 0; i < rig->disk.net_count; i++) {
        if (held[i].kind == BK_RECORD_CHUNK ||
            (held[i].kind == BK_RECORD_MESSAGE && held[i].body.len >= BK_LARGE_BODY_BYTES))
            bk_change_write(&kept, &held[i]);
    }
    assert_true(bk_overlay_add(to, buf_bytes(&kept)));
    buf_deinit(&kept);
    free(held);
}

/* What the disk holds must be what the core would write if it had to write it all afresh. */
static inline void assert_disk_is_whole(struct rig *rig)
{
    rig_flush(rig);
    while (rig->journal.pending.len || rig->journal.failing)
        rig_commit(rig);
    struct bk_overlay fresh = { 0 };
    keep_what_memory_lacks(rig, &fresh);
    bk_core_store_everything(rig->core);
    assert_true(bk_overlay_add(&fresh, buf_bytes(&rig->journal.pending)));
    rig->journal.pending.len = 0;
    rig->journal.committed = rig->journal.written;

    assert_int_equal(rig->disk.net_count, fresh.net_count);
    struct bk_change *held = bk_overlay_sorted(&rig->disk);
    struct bk_change *wanted = bk_overlay_sorted(&fresh);
    for (size_t i = 0; i < fresh.net_count; i++) {
        assert_int_equal(held[i].kind, wanted[i].kind);
        assert_int_equal(held[i].id, wanted[i].id);
        struct bk_record a = { 0 };
        struct bk_record b = { 0 };
        assert_true(bk_change_decode(&held[i], &a) && bk_change_decode(&wanted[i], &b));
        if (a.kind == BK_RECORD_DELIVERY) { /* its group may have ended since */
            assert_int_equal(a.delivery.message, b.delivery.message);
            assert_int_equal(a.delivery.packet_id, b.delivery.packet_id);
        } else if (a.kind == BK_RECORD_MESSAGE) { /* it may have been locked when it was stored */
            assert_true(bytes_equal(a.message.topic, b.message.topic));
            assert_true(bytes_equal(a.message.payload, b.message.payload));
            assert_int_equal(a.message.published_id, b.message.published_id);
        } else if (a.kind != BK_RECORD_SUBSCRIPTION && /* its cursor may have skipped ahead */
                   a.kind != BK_RECORD_CLOCK) {
            assert_true(bytes_equal(held[i].body, wanted[i].body));
        }
    }
    free(held);
    free(wanted);
    bk_overlay_deinit(&fresh);
}

/* Once every peer is gone. Empties the core. */
static inline void assert_all_given_back(struct rig *rig)
{
    rig_flush(rig);
    bk_lifetime_forget_all(&rig->core->router);
    const struct bk_stats s = bk_core_stats(rig->core);
    const uint64_t gauges[] = { s.subscriptions, s.shared_subscriptions, s.queued_messages,
                                s.held_messages, s.held_bytes };
    for (size_t i = 0; i < ARRAY_LEN(gauges); i++)
        assert_int_equal(gauges[i], 0);
    const struct bk_accounts *accounts = &rig->core->accounts;
    for (size_t i = 0; i < BK_RESOURCE_COUNT; i++)
        assert_int_equal(accounts->total[i] | accounts->broker->used[i], 0);
    const struct bk_queues *queues = &rig->core->sessions.queues;
    assert_int_equal(queues->window_bytes | queues->disk_bytes | queues->pin_bytes |
                         queues->discarded_pinned_bytes,
                     0);
    assert_int_equal(queues->by_window.count | queues->by_length.count | queues->by_fill.count, 0);
    assert_int_equal(rig->core->base.bodies.bytes | rig->core->base.bodies.listed_bytes, 0);
    assert_int_equal(accounts->by_owner.count, 1);
    assert_int_equal(rig->core->sessions.subscriptions.filters.count, 0);
}

/* What holds for a rig whatever its peers have done. */
#pragma once

#include "brokerd/core/persist.h"
#include "brokerd/core/test_rig.h"

/* What the disk holds must be what the core would write if it had to write it all afresh. */
static inline void assert_disk_is_whole(struct rig *rig)
{
    while (rig->journal.pending.len || rig->journal.failing)
        rig_commit(rig);
    struct bk_overlay fresh = { 0 };
    bk_persist_everything(rig->core);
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
        } else if (a.kind == BK_RECORD_SESSION && a.session.kind == BK_SESSION_BRIDGE) {
            assert_true(bytes_equal(a.session.name, b.session.name)); /* its absence is not kept */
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
    bk_core_clear(rig->core);
    const struct bk_stats *s = &rig->core->stats;
    const uint64_t gauges[] = { s->connected,       s->offline,       s->subscriptions,
                                s->queued_messages, s->queued_bytes,  s->shared_subscriptions,
                                s->retained_bytes,  s->delayed_bytes, s->held_messages,
                                s->held_bytes };
    for (size_t i = 0; i < ARRAY_LEN(gauges); i++)
        assert_int_equal(gauges[i], 0);
    assert_int_equal(rig->core->subscriptions.filters.count + rig->core->owners.count, 0);
}

/* The changes that the record tables do not hold yet, and their net effect: one change for each
 * record that differs, and none for a record that came and went. A zeroed overlay is empty. */
#pragma once

#include "brokerd/store/change.h"

struct bk_overlay_slot;

struct bk_overlay {
    struct buf log;   /* every change, in order */
    size_t net_count; /* of the changes that still have an effect */
    size_t net_bytes; /* of their bodies */
    struct bk_overlay_slot *slots;
    unsigned slot_bits;
};

/* Leaves the overlay empty and usable. */
void bk_overlay_deinit(struct bk_overlay *overlay);

/* Copies encoded changes. False if they are malformed; the overlay is then of no further use. */
bool bk_overlay_add(struct bk_overlay *overlay, struct bytes changes);
/* The net change of one record, which borrows from the log. False if there is none. */
bool bk_overlay_find(const struct bk_overlay *overlay, enum bk_record_kind kind, uint64_t id,
                     struct bk_change *out);
/* The lowest id of this kind that has a net change, after id and before end; or end. Slow. */
uint64_t bk_overlay_next_id(const struct bk_overlay *overlay, enum bk_record_kind kind, uint64_t id,
                            uint64_t end);
/* Shortens the log to the net changes. */
void bk_overlay_compact(struct bk_overlay *overlay);
/* The net_count net changes, by kind and then by id. They borrow from the log; the array is
 * released with free(). */
struct bk_change *bk_overlay_sorted(const struct bk_overlay *overlay);

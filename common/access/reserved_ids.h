/* The client ids that patterns spell out, for finding the strongest claim to an id without going
 * through the users. A zeroed set is empty. */
#pragma once

#include "common/base/buf.h"
#include "common/containers/slab.h"
#include "common/containers/table.h"

struct acl_subject;

struct reserved_ids {
    struct table by_text;
    struct slab slab;
    struct buf prefix_counts; /* uint32_t: how many prefixes there are of each length */
    struct buf spelled;
};

/* Leaves it empty and usable. */
void reserved_ids_deinit(struct reserved_ids *ids);

/* Two client_ids_visit_fn, whose context is the set. Only what was added may be removed. */
void reserved_ids_add(struct bytes pattern, const struct acl_subject *subject, void *ids);
void reserved_ids_remove(struct bytes pattern, const struct acl_subject *subject, void *ids);

/* As in client_ids.h. A lone '*' reserves nothing. */
size_t reserved_ids_strength(const struct reserved_ids *ids, struct bytes client_id);

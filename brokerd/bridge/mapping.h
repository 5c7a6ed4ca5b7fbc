/* A bridge's rules, ready for use: what to subscribe to at each end, and what a topic is called at
 * the other. */
#pragma once

#include "common/base/buf.h"
#include "proto-ipc/model/bridge.h"

enum bk_end { BK_END_LOCAL, BK_END_REMOTE };

struct bk_mapping_rule {
    struct bytes text[2];   /* to subscribe with: by enum bk_end, with the prefix */
    struct bytes filter[2]; /* the part of it that topics match */
    size_t prefix_len[2];
    bool leaves[2]; /* whether messages cross from that end */
    bool shared;    /* it joins a group at the peer */
    uint8_t qos;
};

struct bk_mapping_filter {
    struct bytes text;
    uint8_t qos;
    bool renamed; /* by the last edit, so its retained messages must cross under their new names */
};

struct bk_mapping {
    struct bk_mapping_rule *rules;
    size_t rule_count;
    /* What to subscribe to at each end. A filter that another covers is left out, since some
     * brokers send a copy for each subscription. */
    struct bk_mapping_filter *filters[2];
    size_t filter_count[2];
    struct buf topics[2]; /* the results of bk_mapping_cross() */
    struct buf origin;    /* and of bk_mapping_origin() */
    bool overlaps;        /* some topic may cross both ways */
};

/* Copies what it needs from rules. */
void bk_mapping_init(struct bk_mapping *mapping, const struct bridge_rules *rules);
void bk_mapping_deinit(struct bk_mapping *mapping);
/* Marks the filters whose topics old named otherwise. */
void bk_mapping_mark_renamed(struct bk_mapping *mapping, const struct bk_mapping *old);

/* Renames a topic that leaves from one end, by the first rule that matches, and returns that rule.
 * NULL if there is none, or the new name would be invalid. The name lasts until the next call for
 * the same end. */
const struct bk_mapping_rule *bk_mapping_cross(struct bk_mapping *mapping, enum bk_end from,
                                               struct bytes *topic);
/* Whether a subscription at that end matches topic. */
bool bk_mapping_hears(const struct bk_mapping *mapping, enum bk_end end, struct bytes topic);
bool bk_mapping_subscribes(const struct bk_mapping *mapping, enum bk_end end, struct bytes filter);
/* The highest QoS of those that match topic. */
uint8_t bk_mapping_qos(const struct bk_mapping *mapping, enum bk_end end, struct bytes topic);

/* The topic at the peer that this rule brings in under a local name; false if there is none. It
 * lasts until the next call. */
bool bk_mapping_origin(struct bk_mapping *mapping, const struct bk_mapping_rule *rule,
                       struct bytes local, struct bytes *remote);
/* Whether the local topic leaves under that name. */
bool bk_mapping_returns(struct bk_mapping *mapping, struct bytes local, struct bytes remote);
/* Whether all that leaves under a local filter is heard at the peer, by the same rules. */
bool bk_mapping_mirrors(const struct bk_mapping *mapping, struct bytes filter);

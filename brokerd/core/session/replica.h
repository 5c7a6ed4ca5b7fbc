/* What a session has besides, in a cluster. Every node has every session. One node holds it: the
 * one that its client is connected to, or the leader for a group, a bridge or a sink. The others
 * keep a copy of its queue, and follow the holder's progress. */
#pragma once

#include "brokerd/core/api/receiver_type.h"
#include "common/base/address.h"
#include "common/base/buf.h"
#include "common/containers/list.h"
#include "common/containers/table.h"

struct bk_replica {
    struct bk_session *session;

    /* These are equal on all nodes. */
    struct bk_member *holder; /* of a client's session, while it is online */
    struct list_node in_holder;
    uint64_t version; /* the sequence at which its client last came or went */
    uint32_t expiry_s;
    struct address peer;
    uint16_t keep_alive_s;
    uint16_t window;
    uint8_t protocol;

    bool tracked;   /* other nodes keep its queue: it may be resumed, or owes a group messages */
    uint64_t floor; /* no message up to this sequence waits any longer */
    struct bk_receiver stand_in; /* its receiver while it is online, and has no connection here */
    uint32_t promised;           /* to it by groups, and still on their way through the log */

    /* The holder's own. */
    struct list_node in_changed;
    uint64_t mark;                 /* of its last record */
    uint64_t qos0_mark;            /* of the last that was a message at QoS 0 */
    uint32_t detours;              /* messages in a row that could have gone without the log */
    uint32_t coming_subscriptions; /* that are on their way through the log */
    uint64_t coming_bytes;
    struct table coming_filters; /* see replica/coming.h */
    uint64_t connack_mark;
    bool closed_here; /* and so reported already */
    bool will_withdrawn;
    bool has_receipts_ahead;
    struct buf receipts_ahead; /* as they will be once its records are applied */
};

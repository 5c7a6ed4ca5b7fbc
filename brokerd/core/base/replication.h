/* In a cluster, whatever all nodes must agree on is not done where it is asked for. It is handed to
 * the replica layer through these calls, and done on every node when the log brings it back. */
#pragma once

#include "brokerd/core/api/content.h"
#include "brokerd/store/journal.h"
#include "common/containers/list.h"

struct bk_admission;
struct bk_claim_in_log;
struct bk_client;
struct bk_handover;
struct bk_queue;
struct bk_replication;
struct bk_session;
struct bk_account;
struct bk_subscription;

/* Each record of the log takes this many sequences, for the messages that it may give rise to. */
enum { BK_SEQUENCES_PER_RECORD = 8 };

struct bk_replication_calls {
    /* It has passed all checks. Without a delay, the router's plan is for it. */
    struct bk_publish_result (*publish)(struct bk_replication *, struct bk_session *sender,
                                        struct bk_account *writer, struct bk_content *,
                                        uint32_t delay_s);
    void (*subscribe)(struct bk_replication *, struct bk_session *, struct bytes text,
                      uint8_t options, uint32_t identifier);
    void (*unsubscribe)(struct bk_replication *, struct bk_session *, struct bytes text);
    /* Whether it has this subscription once those two are applied; now, whether it has it yet. */
    bool (*will_have)(struct bk_session *, struct bytes text, bool now);
    void (*receipt)(struct bk_replication *, struct bk_session *, uint16_t packet_id, bool present);

    /* See loops/hold.h. */
    void (*hold)(struct bk_replication *, struct bk_session *, bool held);

    /* Something has been sent from a queue, or has left it. sent is the sequence of the first. */
    void (*queue_changed)(struct bk_replication *, struct bk_queue *, uint64_t sent);

    /* A CONNECT that may come in; and the end of its handshake. Takes connack. */
    void (*claim)(struct bk_replication *, struct bk_client *, const struct bk_admission *,
                  struct buf *connack);
    void (*drop_claim)(struct bk_replication *, struct bk_claim_in_log *);
    /* Takes the place of bk_lifetime_leave(). */
    void (*closed)(struct bk_replication *, struct bk_session *, enum reason why,
                   const char *detail);

    /* A waiting will is to be dropped, for a cause that only this node may know. */
    void (*refuse_will)(struct bk_replication *, struct bk_session *, enum reason why);

    /* A shared group has chosen member. */
    void (*give)(struct bk_replication *, struct bk_subscription *member, struct bk_handover *);
    void (*give_back)(struct bk_replication *, struct bk_session *group, struct bk_content *);
};

struct bk_replication {
    const struct bk_replication_calls *calls;

    /* The records that this node has for the log. Their marks are what acknowledgements wait for,
     * and it counts as failing while the node does not serve. */
    struct bk_journal log;
    struct list changed; /* of struct bk_replica: whose progress is yet to be logged */
    enum reason refusal; /* of every CONNECT at present, or REASON_NONE */
    bool applying;       /* a record of the log, which may not be refused */
    bool leads;
    bool stalled; /* the log has not answered for a while */
};

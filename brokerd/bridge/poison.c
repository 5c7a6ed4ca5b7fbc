#include "brokerd/bridge/poison.h"

enum { MAX_STRIKES = 3 };

void bk_poison_closed(struct bk_link *link, bool by_peer)
{
    struct bk_poison *poison = &link->poison;
    uint64_t oldest = bk_receiver_oldest(&link->receiver).message_id;
    bool on_trial = poison->trial >= BK_TRIAL_SINGLY;
    bool same = oldest == poison->message_id;
    if (!same)
        poison->strikes = 0;
    if (on_trial && by_peer)
        poison->strikes++;
    poison->stuck = oldest && (same || on_trial);
    poison->message_id = oldest;
    poison->trial = BK_TRIAL_NONE;
}

/* A second one in a row may mean that the peer takes nothing for now, as with a full disk. */
static void pass_over(struct bk_link *link)
{
    uint16_t packet_id = bk_receiver_oldest(&link->receiver).packet_id;
    if (link->dropped_since_taken && link->poison.message_id > link->latest_taken) {
        bk_receiver_retry(link->broker->core, &link->receiver, packet_id);
        return;
    }
    bk_receiver_settle(link->broker->core, &link->receiver, packet_id, REASON_PEER_HANGS_UP);
    link->dropped_since_taken = true;
}

void bk_poison_before_dialling(struct bk_link *link)
{
    struct bk_poison *poison = &link->poison;
    if (!poison->stuck || poison->strikes < MAX_STRIKES)
        return;
    if (bk_receiver_oldest(&link->receiver).message_id == poison->message_id)
        pass_over(link);
    poison->strikes = 0;
    link->failures = 0;
}

void bk_poison_accepted(struct bk_link *link)
{
    if (!link->poison.stuck)
        return;
    link->poison.trial = BK_TRIAL_PROBING;
    bk_link_ping(link);
}

void bk_poison_ponged(struct bk_link *link)
{
    struct bk_poison *poison = &link->poison;
    switch (poison->trial) {
    case BK_TRIAL_NONE:
        return;
    case BK_TRIAL_PROBING:
        poison->trial = BK_TRIAL_SINGLY;
        break;
    case BK_TRIAL_SINGLY:
        if (!bk_receiver_counts(&link->receiver).to_resend)
            poison->trial = BK_TRIAL_ENDING;
        break;
    case BK_TRIAL_ENDING:
        *poison = (struct bk_poison){ 0 };
        break;
    }
    bk_receiver_wake(link->broker->core, &link->receiver);
    bk_link_ping(link);
}

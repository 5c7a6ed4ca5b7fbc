/* A 3.1.1 peer can refuse a message only by hanging up, and would be sent the same one for ever.
 * A bad network looks much the same, and must cost nothing. So a message is given up only after it
 * has been sent alone, on a link that had just answered a ping, and the peer hung up each time. */
#include "brokerd/bridge/link.h"

#include "brokerd/core/queue.h"

enum { MAX_STRIKES = 3 };

void bk_suspect_closed(struct bk_link *link, bool by_peer)
{
    struct bk_suspect *suspect = &link->suspect;
    uint64_t oldest = bk_bridging_oldest_unacknowledged(&link->bridging);
    bool on_trial = suspect->trial >= BK_TRIAL_SINGLY;
    bool same = oldest == suspect->message_id;
    if (!same)
        suspect->strikes = 0;
    if (on_trial && by_peer)
        suspect->strikes++;
    suspect->stuck = oldest && (same || on_trial);
    suspect->message_id = oldest;
    suspect->trial = BK_TRIAL_NONE;
}

/* A second one in a row may mean that the peer takes nothing for now, as with a full disk. */
static void pass_over(struct bk_link *link)
{
    if (link->dropped_since_taken && link->suspect.message_id > link->latest_taken) {
        bk_bridging_put_off_oldest(link->broker->core, &link->bridging);
        return;
    }
    bk_bridging_drop_oldest(link->broker->core, &link->bridging, REASON_PEER_HANGS_UP);
    link->dropped_since_taken = true;
}

void bk_suspect_before_dialling(struct bk_link *link)
{
    struct bk_suspect *suspect = &link->suspect;
    if (!suspect->stuck || suspect->strikes < MAX_STRIKES)
        return;
    if (bk_bridging_oldest_unacknowledged(&link->bridging) == suspect->message_id)
        pass_over(link);
    suspect->strikes = 0;
    link->failures = 0;
}

void bk_suspect_accepted(struct bk_link *link)
{
    if (!link->suspect.stuck)
        return;
    link->suspect.trial = BK_TRIAL_PROBING;
    bk_link_set_window(link);
    bk_link_ping(link);
}

void bk_suspect_ponged(struct bk_link *link)
{
    struct bk_suspect *suspect = &link->suspect;
    switch (suspect->trial) {
    case BK_TRIAL_NONE:
        return;
    case BK_TRIAL_PROBING:
        suspect->trial = BK_TRIAL_SINGLY;
        break;
    case BK_TRIAL_SINGLY:
        if (!bk_queue_count(link->bridging.session, BK_STAGE_RESEND))
            suspect->trial = BK_TRIAL_ENDING;
        break;
    case BK_TRIAL_ENDING:
        *suspect = (struct bk_suspect){ 0 };
        break;
    }
    bk_link_set_window(link);
    bk_link_ping(link); /* which also has the core look at the window again */
}

/* Finds out whether the peer sends our own messages back. Some accept No Local, or the bridge
 * level, and do so all the same. To cancel echoes that never come would cost other clients their
 * equal messages, so what we would hear is let in until there is proof. Any of these is:
 *
 * - The first message comes back before the answer to a ping that was right behind it. No client
 *   can have been that quick.
 * - The first three different ones all come back in order, each within two pings.
 * - In 5.0, one comes back with the user property elx-echo. Messages get that only once the first
 *   has come back too late to be proof.
 *
 * The verdict is stored. */
#pragma once

#include "brokerd/bridge/link.h"

/* Loads the echoes that were owed when brokerd stopped. */
void bk_echo_trial_init(struct bk_link *link);
void bk_echo_trial_connected(struct bk_link *link, bool session_present);
void bk_echo_trial_ponged(struct bk_link *link);

static inline bool bk_echo_trial_matters(const struct bk_link *link)
{
    return link->echo_trial.verdict != BK_ECHO_ABSENT;
}

/* For a message that is about to be sent to that topic: the mark as a property, or nothing. */
struct bytes bk_echo_trial_mark(struct bk_link *link, struct bytes topic);
void bk_echo_trial_sent(struct bk_link *link, const struct mqtt_publish *publish);
void bk_echo_trial_answered(struct bk_link *link, uint16_t packet_id, bool taken);
bool bk_echo_trial_is_echo(struct bk_link *link, const struct mqtt_publish *publish);

/* The history of messages: a stored receiver that writes what its rules match into files of its
 * own. Event-loop thread only. */
#pragma once

#include "proto-ipc/model/rules.h"

struct bk_broker;
struct bk_history;

/* Once the store has been restored, and after each change of the rules or the settings. It makes
 * broker->history when there are rules or files, and ends it when neither is left. */
void bk_history_configure(struct bk_broker *broker, const struct history_rules *rules);
/* Once the clients have been dismissed. The last messages are written while the loop winds down. */
void bk_history_close(struct bk_broker *broker);

/* For the stats; NULL for NULL. The caller owns the result. */
struct json_object *bk_history_status(const struct bk_history *history);

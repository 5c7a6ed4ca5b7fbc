/* Follows the changes of users.json that come through a cluster's log, and undoes those that are
 * made to the file. Event-loop thread only. */
#pragma once

#include "common/base/bytes.h"

struct bk_broker;
struct bk_follower;

/* Borrows broker, whose state has been started. */
struct bk_follower *bk_follower_open(struct bk_broker *broker);
void bk_follower_close(struct bk_follower *follower); /* accepts NULL */

/* See configure in struct bk_node_io. */
bool bk_follower_configure(struct bk_follower *follower, const char *digest, struct bytes text);

/* Where this brokerd stands in its cluster, as far as a command needs to know. These work at any
 * stage of a start. */
#pragma once

#include "common/base/fault.h"

struct bk_broker;
struct json_object;

bool bk_check_in_cluster(const struct bk_broker *broker, struct fault *fault);
/* Fails, and says why, on a node that takes no part in its cluster. One that drains still does. */
bool bk_check_serves(const struct bk_broker *broker, struct fault *fault);

/* A new string. NULL on a single broker, and where no leader is known. */
struct json_object *bk_leader_name(const struct bk_broker *broker);
/* In a cluster, gives each of an array of bridges or sinks the "node" that runs it. */
void bk_set_runners(struct json_object *items, const struct bk_broker *broker);

/* Loop prevention between our own brokers, which name themselves in the user property elx-broker
 * of CONNECT and CONNACK. Between two of them a message carries elx-path: its id, then the brokers
 * that it has visited, each as 16 hex digits, joined by commas. A message is let in once, and
 * never where it has been. */
#pragma once

#include "brokerd/core/api/content.h"
#include "common/mqtt/properties.h"

/* How the client ids start that our bridges make for themselves. */
#define BK_PATH_CLIENT_ID_PREFIX "elxbridge"
/* A path needs 5.0. A message on this topic tells a bridge of ours that has come with 3.1.1 that
 * its peer is ours too, and has bridges that could close a loop. */
#define BK_PATH_INVITATION_TOPIC BYTES("$SYS/broker/bridge/use-5.0")
/* Another broker's bridge says here whether it is connected, if its rights allow that. */
#define BK_BRIDGE_STATE_FILTER BYTES("$SYS/broker/connection/+/state")

/* Appends the broker's name to the properties of CONNECT or CONNACK. */
void bk_path_announce(uint64_t broker_id, struct buf *properties);
/* The broker that these properties name, or 0. */
uint64_t bk_path_peer(const struct mqtt_properties *properties);
/* Whether that broker sends a refused message again, and shows its peer every retained message,
 * even those that came from there. It says so with the user property elx-revision. */
bool bk_path_peer_repairs(const struct mqtt_properties *properties);

/* Appends content's path, with this broker added, to the properties of a PUBLISH. */
void bk_path_send(uint64_t broker_id, const struct bk_content *content, struct buf *properties);
/* Moves the path from the front of content's properties to content->path. */
void bk_path_receive(struct bk_content *content);

/* False for one that is cut short, or of more than 64 brokers, which is taken for a loop. */
bool bk_path_fits(struct bytes path);
/* False for the broker id 0. */
bool bk_path_visits(struct bytes path, uint64_t broker_id);
/* Of a path that is not empty: the message's id and its first broker, which together name it. */
struct bytes bk_path_head(struct bytes path);

/* Publishing as the administrator, and the retained and delayed messages. A node, and all that is
 * borrowed from it, is valid until the core next runs; a cursor that must last longer is a key. */
#pragma once

#include "brokerd/core/api/content.h"
#include "common/base/buf.h"
#include "common/containers/tree.h"

struct bk_core;

/* With every right. The caller fills in content's topic (a valid name), properties, payload,
 * expires_ms, qos and retain, and zeroes the rest, path aside. */
struct bk_publish_result bk_core_publish(struct bk_core *core, struct bk_content *content);
/* The broker's own retained QoS 0 value under "$SYS/". */
void bk_core_publish_sys(struct bk_core *core, struct bytes topic, struct bytes payload);
/* The same for something that has happened: at QoS 1, and not retained. */
void bk_core_publish_notice(struct bk_core *core, struct bytes topic, struct bytes payload);
/* Whether a subscription matches topic, and may read it. Not while a message is being routed. */
bool bk_core_has_reader(struct bk_core *core, struct bytes topic);

/* Keyed by the topic, as a struct bytes, in an order that keeps each branch together: by byte, with
 * '/' lowest. Those under $SYS are not in it. */
const struct tree *bk_core_retained(const struct bk_core *core);
/* Under $SYS too. NULL if there is none. */
const struct tree_node *bk_core_find_retained(struct bk_core *core, struct bytes topic);
struct bytes bk_core_retained_topic(const struct tree_node *node);
struct bk_content bk_core_retained_content(const struct tree_node *node);
/* Compares its payload, even one that is paged out. */
bool bk_core_retained_equals(const struct tree_node *node, struct bytes payload);
/* Starts loading its topic into the cache. */
void bk_core_prefetch_retained(const struct tree_node *node);
/* Finds the next that a valid filter matches, from a key on, and skips whole branches that it
 * cannot match. The cursor starts empty and is left at a key from which to go on: past the result,
 * if there is one. Each step costs one of *budget, and NULL means the end unless that has run out.
 */
const struct tree_node *bk_core_next_retained(struct bk_core *core, struct bytes filter,
                                              struct buf *cursor, size_t *budget);
/* False, and nothing is done, unless the topic still holds the message with this id. */
bool bk_core_delete_retained(struct bk_core *core, struct bytes topic, uint64_t id);

/* Keyed by a struct bk_delayed_key. */
const struct tree *bk_core_delayed(const struct bk_core *core);
struct bk_delayed_key bk_core_delayed_key(const struct tree_node *node);
struct bk_content bk_core_delayed_content(const struct tree_node *node);
/* The lowest id of a delayed message from this one on, or 0. */
uint64_t bk_core_next_delayed_id(const struct bk_core *core, uint64_t from);
/* The highest, or 0. */
uint64_t bk_core_last_delayed_id(const struct bk_core *core);
/* There is one with this id. */
void bk_core_cancel_delayed(struct bk_core *core, uint64_t id);

/* Whether the content of a retained or delayed message has its properties and payload. If not they
 * are asked for: get it again once bk_core_store_reads() has changed. */
bool bk_core_load(struct bk_core *core, const struct bk_content *content);

/* The records that change one thing: a subscription, a receipt or a note, and what an administrator
 * deletes. */
#pragma once

#include "brokerd/core/replica/codec.h"
#include "brokerd/core/replica/state.h"

void bk_edits_subscribe(struct bk_replication *replication, struct bk_session *session,
                        struct bytes text, uint8_t options, uint32_t identifier);
void bk_edits_unsubscribe(struct bk_replication *replication, struct bk_session *session,
                          struct bytes text);
void bk_edits_receipt(struct bk_replication *replication, struct bk_session *session,
                      uint16_t packet_id, bool present);

void bk_edits_hold(struct bk_replication *replication, struct bk_session *session, bool held);

/* A node has gone, and cannot let go of the sessions that it held back. */
void bk_edits_end_holds(struct bk_node *node);

/* The leader sets its own at once. */
void bk_edits_note(struct bk_node *node, const struct bk_session *session, struct bytes key,
                   struct bytes value);

void bk_edits_erase(struct bk_node *node, const struct bk_session *session);
void bk_edits_delete_retained(struct bk_node *node, const struct bk_message *message);
void bk_edits_cancel_delayed(struct bk_node *node, uint64_t id);

bool bk_edits_apply_subscribe(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);
bool bk_edits_apply_unsubscribe(struct bk_node *node, struct bk_member *from,
                                struct bk_decoder *in);
bool bk_edits_apply_receipt(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);
bool bk_edits_apply_note(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);
bool bk_edits_apply_erase(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);
bool bk_edits_apply_delete_retained(struct bk_node *node, struct bk_member *from,
                                    struct bk_decoder *in);
bool bk_edits_apply_cancel_delayed(struct bk_node *node, struct bk_member *from,
                                   struct bk_decoder *in);
bool bk_edits_apply_hold(struct bk_node *node, struct bk_member *from, struct bk_decoder *in);

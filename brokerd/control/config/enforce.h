/* Putting users.json in force in the parts of a broker. Event-loop thread only; nothing here can
 * fail. The parts borrow from the document. */
#pragma once

#include "proto-ipc/document/delta.h"

struct bk_broker;

/* At the start: the users, groups, settings, rules and bans. */
void bk_enforce_document(struct bk_broker *broker, const struct document *document);
/* Before delta_apply(): a certificate that is logged in under one of these names must do so again,
 * as that user, and an outside source loses the name. Their client ids are reserved. */
void bk_enforce_names(struct bk_broker *broker, const struct user_set *put);
/* What changed, after delta_apply(), disturbing only the clients that the change affects. */
void bk_enforce_change(struct bk_broker *broker, const struct document *document,
                       const struct delta *displaced);

/* Only the clients whose source is removed or changed must log in again. */
void bk_enforce_source(struct bk_broker *broker, const struct document *document,
                       const struct auth_section *auth);
/* How many those would be. */
size_t bk_enforce_count_displaced(struct bk_broker *broker, const struct auth_config *next);
/* The settings of the store and the listeners, which open after the document is in force. */
void bk_enforce_io(struct bk_broker *broker, const struct document *document);

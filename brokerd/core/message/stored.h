/* A message's own record, which is stored for as long as any other record refers to it. These need
 * a journal. */
#pragma once

#include "brokerd/core/message/message.h"

void bk_stored_ref(struct bk_base *base, struct bk_message *message);
void bk_stored_unref(struct bk_base *base, struct bk_message *message);

/* Create and delete a record that refers to message. */
void bk_stored_create(struct bk_base *base, const struct bk_record *record,
                      struct bk_message *message);
void bk_stored_delete(struct bk_base *base, enum bk_record_kind kind, uint64_t id,
                      struct bk_message *message);

/* Before everything is written again: its next reference writes its record, if it still can. */
void bk_stored_forget(struct bk_message *message);
/* Borrows from message, which is not paged out. */
void bk_stored_record(struct bk_message *message, struct bk_record *out);
void bk_stored_record_of(const struct bk_content *content, uint64_t id, struct bk_record *out);
/* The message that a record holds. Borrows from record. */
struct bk_content bk_stored_content(const struct bk_record *record);

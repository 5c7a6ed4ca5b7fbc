/* One change as the journal encodes it, in memory and on disk:
 *
 *     action << 4 | kind    one byte
 *     id                    varint
 *     body length           four bytes, little-endian; this and the body are absent in a delete
 *     body                  the fields of fields.c: a varint, or a varint length and the bytes
 */
#pragma once

#include "brokerd/store/record.h"
#include "common/base/buf.h"

enum bk_action { BK_ACTION_CREATE = 1, BK_ACTION_UPDATE, BK_ACTION_DELETE };

struct bk_change {
    enum bk_action action;
    enum bk_record_kind kind;
    uint64_t id;
    struct bytes body; /* borrowed */
};

/* Appends a create or an update. */
void bk_change_write_record(struct buf *out, enum bk_action action, const struct bk_record *record);
/* Appends a change whose body is already encoded. */
void bk_change_write(struct buf *out, const struct bk_change *change);

/* Takes the next change off *in. False if what is there is not one. */
bool bk_change_read(struct bytes *in, struct bk_change *out);
/* out borrows from the change's body. False if that is malformed. */
bool bk_change_decode(const struct bk_change *change, struct bk_record *out);

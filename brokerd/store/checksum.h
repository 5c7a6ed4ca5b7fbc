/* The checksums of broker.db: 32 bits of XXH3, which are part of the file format. What format
 * version 1 wrote has none, and is taken as it is. */
#pragma once

#include "brokerd/store/record.h"
#include "common/base/buf.h"

/* Of a table's row. Empty fields are left out, so adding a field leaves old checksums right. */
int32_t bk_checksum_record(const struct bk_record *record);

/* Of a journal's row: appends four bytes for each of the encoded changes. */
void bk_checksum_changes(struct bytes changes, struct buf *checksums);
/* Appends to intact the changes that match their checksums, and returns how many do not. Without
 * checksums, all from the first malformed change on counts as one. */
size_t bk_checksum_filter(struct bytes changes, struct bytes checksums, struct buf *intact);

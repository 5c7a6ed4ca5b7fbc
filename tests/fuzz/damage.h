/* Salvaging a broker.db whose bytes have changed. */
#pragma once

#include "common/base/bytes.h"

/* A whole file would be too long an input. So each edit is a byte for the page, of which 255 is the
 * WAL, two for the offset, one for a length, and that many new bytes. */
void fuzz_salvage(struct bytes edits);

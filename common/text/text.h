/* Outside text: on its way to a log or a terminal, or compared with what it may have meant. */
#pragma once

#include "common/base/buf.h"

/* Appends text with control characters, direction overrides and bytes that are not UTF-8 written
 * as \n, \x1b or \u009b. With quoted, it stands in double quotes, and " and \ are escaped too. */
void text_escape(struct buf *out, struct bytes text, bool quoted);

/* How many bytes must be added, removed, replaced or swapped with a neighbour to turn one into the
 * other. ASCII letter case does not count. */
size_t text_distance(const char *a, const char *b);

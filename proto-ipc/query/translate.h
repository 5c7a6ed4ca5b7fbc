#pragma once

#include "proto-ipc/query/query.h"

/* Fills the zeroed query, which needs query_deinit() in any case. A fault starts with
 * "at line L, column C: ". */
bool query_translate(struct query *query, const char *source, struct fault *fault);

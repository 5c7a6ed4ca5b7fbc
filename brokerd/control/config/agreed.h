/* users.json on a node of a cluster. All nodes must run the same one, so an edit of one node's file
 * cannot be followed. brokerd therefore keeps the agreed text in a file of its own, and users.json
 * as a copy. A users.json that differs is moved to BK_REFUSED_FILE, which sets *refused.
 *
 * The calls block, and suit any thread, one at a time. running is the digest that is in force. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/fault.h"

#define BK_REFUSED_FILE "users.refused.json"

/* At a start. Without an agreed text, users.json is a seed's or a snapshot's, and becomes it. */
bool bk_agreed_open(const char *data_dir, bool *refused, struct fault *fault);
bool bk_agreed_guard(const char *data_dir, const char *running, bool *refused, struct fault *fault);
bool bk_agreed_replace(const char *data_dir, const char *running, struct bytes text, bool *refused,
                       struct fault *fault);

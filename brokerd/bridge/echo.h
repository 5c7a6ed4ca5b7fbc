/* The echoes that a plain 3.1.1 peer owes: it sends back whatever we publish under a filter that we
 * subscribe to. One is cancelled for each message sent, so equal messages of others still pass.
 * An echo that is forgotten only arrives as a second copy, and goes no further. */
#pragma once

#include "common/base/bytes.h"
#include "common/containers/list.h"
#include "common/containers/table.h"

enum { BK_ECHO_MAX_KINDS = 200000, BK_ECHO_PATIENCE_MS = 60000 };

/* Starts zeroed. */
struct bk_echoes {
    struct table by_content;
    struct list by_age;
    int64_t resumed_ms;
};

void bk_echoes_deinit(struct bk_echoes *echoes);

void bk_echoes_expect(struct bk_echoes *echoes, struct bytes topic, struct bytes payload,
                      int64_t now_ms);
/* Whether this message is an echo. */
bool bk_echoes_cancel(struct bk_echoes *echoes, struct bytes topic, struct bytes payload,
                      int64_t now_ms);
/* After an outage, through which the peer kept them, the wait for every echo starts again. */
void bk_echoes_resume(struct bk_echoes *echoes, int64_t now_ms);

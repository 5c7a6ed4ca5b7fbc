/* The test by marking (see loops.h). */
#pragma once

#include "brokerd/core/loops/state.h"

/* True if this copy bears the mark; otherwise it may be given one. run may be NULL. */
bool bk_marking_test(struct bk_loops *loops, const struct bk_run *run, struct bk_content *content);

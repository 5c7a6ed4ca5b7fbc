#pragma once

#include "brokerd/sink/target/target.h"

/* NULL for SINK_PUBLISH, whose target is the broker itself. */
const struct bk_target_type *bk_target_type_of(enum sink_kind kind);

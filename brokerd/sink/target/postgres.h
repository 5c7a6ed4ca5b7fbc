#pragma once

#include "brokerd/sink/target/target.h"

extern const struct bk_target_type bk_postgres_target;

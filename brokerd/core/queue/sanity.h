/* A broker.db that was edited, or damaged before it had checksums, can hand back any values. */
#pragma once

#include "brokerd/store/record.h"

/* Whether the core could have written record, judging by its own fields alone. */
bool bk_record_is_sane(const struct bk_record *record);

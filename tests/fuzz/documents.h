#pragma once

#include "proto-ipc/document/delta.h"

/* A change to base comes out the same whichever way it goes: written as users.json and read again,
 * or sent in parts as to brokerd. Afterwards base is changed. */
void fuzz_check_change(const struct delta *delta, struct document *base);

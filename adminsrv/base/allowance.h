/* How many connections of one kind adminsrv may hold. */
#pragma once

#include <stddef.h>

/* most, or less where that would be over 1/parts of the process's descriptors. At least 1. */
size_t adm_allowance(size_t most, size_t parts);

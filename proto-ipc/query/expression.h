/* Translates one expression of a rule. */
#pragma once

#include "proto-ipc/query/reference.h"

struct term query_read_expression(struct translation *t);

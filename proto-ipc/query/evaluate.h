/* Runs a translated rule, on a database of its own that is empty and has no file. One thread at a
 * time. */
#pragma once

#include "proto-ipc/query/message.h"
#include "proto-ipc/query/row.h"

struct query_evaluator;

enum query_outcome { QUERY_ROW, QUERY_NO_ROW, QUERY_FAILED };

/* Borrows query. */
struct query_evaluator *query_evaluator_new(const struct query *query, struct fault *fault);
void query_evaluator_free(struct query_evaluator *evaluator); /* accepts NULL */

/* row is valid until the next call. */
enum query_outcome query_evaluate(struct query_evaluator *evaluator,
                                  const struct query_message *message, struct query_row *row,
                                  struct fault *fault);

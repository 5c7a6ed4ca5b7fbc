/* What the tests of this folder share: a rule, run on one message. */
#pragma once

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/testing/test_cmocka.h"
#include "proto-ipc/query/evaluate.h"
#include "proto-ipc/query/translate.h"

struct test_rule {
    struct query query;
    struct query_evaluator *evaluator;
    struct query_row row;
    struct fault fault;
};

static inline struct query_message test_message(struct bytes payload)
{
    return (struct query_message){ .topic = BYTES("room/7/temp"),
                                   .payload = payload,
                                   .client_id = BYTES("c1"),
                                   .utc_ms = 1700000000123,
                                   .serial = 255,
                                   .broker_id = 0x0123456789abcdef,
                                   .qos = 1 };
}

static inline enum query_outcome test_rule_run(struct test_rule *rule, const char *sql,
                                               struct query_message message)
{
    *rule = (struct test_rule){ 0 };
    if (!query_translate(&rule->query, sql, &rule->fault))
        fail_msg("%s: %s", sql, rule->fault.message);
    rule->evaluator = query_evaluator_new(&rule->query, &rule->fault);
    return query_evaluate(rule->evaluator, &message, &rule->row, &rule->fault);
}

static inline void test_rule_end(struct test_rule *rule)
{
    query_evaluator_free(rule->evaluator);
    query_deinit(&rule->query);
}

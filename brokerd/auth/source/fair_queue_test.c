#include "brokerd/auth/source/fair_queue.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/testing/test_random.h"

static struct bk_fair_node *push(struct bk_fair_queue *queue, struct bk_fair_node *node,
                                 const char *ip)
{
    struct address from;
    assert_true(address_parse_ip(&from, ip));
    return bk_fair_queue_push(queue, node, &from);
}

static void addresses_take_turns_and_a_network_counts_once(void **state)
{
    (void)state;
    static const char *const senders[] = { "2001:db8::1", "2001:db8::2", "2001:db8::3",
                                           "192.0.2.1",   "192.0.2.1",   "192.0.2.2" };
    static const size_t served[] = { 0, 3, 5, 1, 4, 2 };
    struct bk_fair_queue queue = { .capacity = 10 };
    struct bk_fair_node nodes[ARRAY_LEN(senders)];
    for (size_t i = 0; i < ARRAY_LEN(senders); i++)
        assert_null(push(&queue, &nodes[i], senders[i]));
    for (size_t i = 0; i < ARRAY_LEN(served); i++)
        assert_ptr_equal(bk_fair_queue_pop(&queue), &nodes[served[i]]);
    assert_null(bk_fair_queue_pop(&queue));
    bk_fair_queue_deinit(&queue);
}

/* The model is a count for each address. */
static void the_surplus_always_comes_from_the_address_with_most(void **state)
{
    (void)state;
    static const char *const senders[] = { "192.0.2.1", "192.0.2.2", "192.0.2.3" };
    struct bk_fair_queue queue = { .capacity = 9 };
    struct bk_fair_node nodes[30] = { 0 };
    size_t waiting[ARRAY_LEN(senders)] = { 0 };
    size_t refusals = 0;
    test_random_seed(1);
    for (unsigned round = 0; round < 20000; round++) {
        size_t n = test_random_below(ARRAY_LEN(nodes));
        struct bk_fair_node *gone = &nodes[n];
        if (nodes[n].lane) {
            bk_fair_queue_remove(&queue, gone);
        } else {
            waiting[n % 3]++;
            gone = push(&queue, &nodes[n], senders[n % 3]);
            assert_int_equal(gone != NULL, waiting[0] + waiting[1] + waiting[2] > queue.capacity);
            for (size_t i = 0; gone && i < ARRAY_LEN(senders); i++)
                assert_true(waiting[(gone - nodes) % 3] >= waiting[i]);
            refusals += gone != NULL;
        }
        if (gone)
            waiting[(gone - nodes) % 3]--;
    }
    assert_true(refusals > 1000);
    size_t left = 0;
    while (bk_fair_queue_pop(&queue))
        left++;
    assert_int_equal(left, waiting[0] + waiting[1] + waiting[2]);
    bk_fair_queue_deinit(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_take_turns_and_a_network_counts_once),
        cmocka_unit_test(the_surplus_always_comes_from_the_address_with_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

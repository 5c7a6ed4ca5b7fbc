/* Each container goes through random steps beside an array that says what it should hold. */
#include "common/containers/heap.h"
#include "common/containers/list.h"
#include "common/containers/table.h"
#include "common/containers/tree.h"
#include "common/testing/test_cmocka.h"
#include "common/testing/test_random.h"

enum { ITEMS = 300, STEPS = 6000 };

static struct item {
    int key; /* its index */
    bool inside;
    int64_t deadline;
    struct table_node in_table;
    struct heap_node in_heap;
    struct tree_node in_tree;
    struct list_node in_list;
} items[ITEMS];

static int reset(void **state)
{
    (void)state;
    test_random_seed(1);
    for (int i = 0; i < ITEMS; i++)
        items[i] = (struct item){ .key = i };
    return 0;
}

static size_t count_inside_below(int key)
{
    size_t count = 0;
    for (int i = 0; i < key; i++)
        count += items[i].inside;
    return count;
}

/* Alternates between filling and emptying, so that containers both grow and shrink. */
static struct item *pick_to_toggle(int step)
{
    bool filling = step / 1000 % 2 == 0;
    struct item *item = &items[test_random_below(ITEMS)];
    for (int tries = 0; tries < 20 && item->inside == filling; tries++)
        item = &items[test_random_below(ITEMS)];
    item->inside = !item->inside;
    return item;
}

/* Three keys share each hash. */
static uint64_t hash_of(const struct item *item)
{
    int shared = item->key / 3;
    return bytes_hash(bytes_of(&shared, sizeof shared), 0);
}

static void table_finds_exactly_its_members(void **state)
{
    (void)state;
    struct table table = { 0 };
    for (int step = 0; step < STEPS; step++) {
        struct item *item = pick_to_toggle(step);
        if (item->inside)
            table_insert(&table, &item->in_table, hash_of(item));
        else
            table_remove(&table, &item->in_table);

        const struct item *probe = &items[test_random_below(ITEMS)];
        size_t found = 0;
        for (struct table_node *n = table_find(&table, hash_of(probe)); n; n = table_find_next(n))
            found += n == &probe->in_table;
        assert_int_equal(found, probe->inside);

        size_t walked = 0;
        for (struct table_node *n = table_walk(&table, NULL); n;
             n = table_walk(&table, n), walked++)
            assert_true(CONTAINER_OF(n, struct item, in_table)->inside);
        assert_int_equal(walked, count_inside_below(ITEMS));
        assert_int_equal(table.count, walked);
    }
    table_deinit(&table);
}

static int64_t earliest_deadline(void)
{
    int64_t earliest = INT64_MAX;
    for (int i = 0; i < ITEMS; i++) {
        if (items[i].inside && items[i].deadline < earliest)
            earliest = items[i].deadline;
    }
    return earliest;
}

static void heap_yields_the_earliest(void **state)
{
    (void)state;
    struct heap heap = { 0 };
    for (int step = 0; step < STEPS; step++) {
        struct item *item = &items[test_random_below(ITEMS)];
        int64_t time = (int64_t)test_random_below(1000) - 500;
        item->inside = test_random_below(4) != 0;
        item->deadline = time;
        if (item->inside)
            heap_set(&heap, &item->in_heap, time);
        else
            heap_remove(&heap, &item->in_heap);

        int64_t earliest = earliest_deadline();
        assert_int_equal(heap_first_key(&heap), earliest);
        struct heap_node *due = heap_take(&heap, time - 700);
        assert_int_equal(due != NULL, earliest <= time - 700);
        if (due) {
            assert_int_equal(CONTAINER_OF(due, struct item, in_heap)->deadline, earliest);
            CONTAINER_OF(due, struct item, in_heap)->inside = false;
        }
        assert_int_equal(heap.count, count_inside_below(ITEMS));
    }
    heap_deinit(&heap);
}

static int compare_key(const void *key, const struct tree_node *node)
{
    return *(const int *)key - CONTAINER_OF(node, const struct item, in_tree)->key;
}

static struct tree_node *model_from(int key)
{
    while (key < ITEMS && !items[key].inside)
        key++;
    return key < ITEMS ? &items[key].in_tree : NULL;
}

static size_t height(const struct tree_node *node)
{
    if (!node)
        return 0;
    size_t left = height(node->child[0]);
    size_t right = height(node->child[1]);
    return 1 + (left > right ? left : right);
}

static void tree_keeps_order_and_rank(void **state)
{
    (void)state;
    struct tree tree = { .compare = compare_key };
    for (int step = 0; step < STEPS; step++) {
        struct item *item = pick_to_toggle(step);
        if (item->inside)
            tree_insert(&tree, &item->key, &item->in_tree);
        else
            assert_ptr_equal(tree_remove(&tree, &item->key), &item->in_tree);

        int key = (int)test_random_below(ITEMS);
        assert_ptr_equal(tree_find(&tree, &key), items[key].inside ? &items[key].in_tree : NULL);
        assert_ptr_equal(tree_from(&tree, &key), model_from(key));
        assert_ptr_equal(tree_after(&tree, &key), model_from(key + 1));
        assert_int_equal(tree_rank(&tree, &key), count_inside_below(key));
        assert_ptr_equal(tree_at(&tree, count_inside_below(key)), model_from(key));
        assert_int_equal(tree_count(&tree), count_inside_below(ITEMS));
        if (!items[key].inside)
            assert_null(tree_remove(&tree, &key));
    }
}

static void tree_stays_shallow_under_sorted_input(void **state)
{
    (void)state;
    struct tree tree = { .compare = compare_key };
    for (int i = 0; i < ITEMS; i++)
        tree_insert(&tree, &items[i].key, &items[i].in_tree);
    /* No subtree holds more than three quarters of its parent's weight. */
    assert_in_range(height(tree.root), 9, 20);
}

static void list_keeps_its_order(void **state)
{
    (void)state;
    struct list list = { 0 };
    /* The model: a member's deadline is its place. */
    for (int step = 0; step < STEPS; step++) {
        struct item *item = pick_to_toggle(step);
        item->deadline = test_random_below(2) ? step : -step;
        if (!item->inside)
            list_remove(&list, &item->in_list);
        else
            (item->deadline > 0 ? list_append : list_prepend)(&list, &item->in_list);
        assert_int_equal(list_linked(&item->in_list), item->inside);

        size_t count = 0;
        int64_t previous = INT64_MIN;
        LIST_EACH (node, &list) {
            const struct item *member = CONTAINER_OF(node, struct item, in_list);
            assert_true(member->inside && member->deadline > previous);
            previous = member->deadline;
            count++;
        }
        assert_int_equal(count, count_inside_below(ITEMS));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(table_finds_exactly_its_members, reset),
        cmocka_unit_test_setup(heap_yields_the_earliest, reset),
        cmocka_unit_test_setup(tree_keeps_order_and_rank, reset),
        cmocka_unit_test_setup(tree_stays_shallow_under_sorted_input, reset),
        cmocka_unit_test_setup(list_keeps_its_order, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

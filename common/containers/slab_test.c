#include "common/containers/slab.h"

#include <string.h>

#include "common/testing/test_cmocka.h"
#include "common/testing/test_random.h"

enum { BLOCKS = 4000, STEPS = 60000 };

static struct held {
    uint8_t *block;
    size_t size;
} held[BLOCKS];

static void check_and_return(struct slab *slab, size_t index)
{
    uint8_t expected[SLAB_LARGEST];
    memset(expected, (uint8_t)index, held[index].size);
    assert_memory_equal(held[index].block, expected, held[index].size);
    slab_return(slab, held[index].block);
    held[index].block = NULL;
}

static void blocks_never_overlap_and_all_pages_go(void **state)
{
    (void)state;
    test_random_seed(1);
    struct slab slab = { 0 };
    for (int step = 0; step < STEPS; step++) {
        size_t index = test_random_below(BLOCKS);
        if (held[index].block) {
            check_and_return(&slab, index);
            continue;
        }
        /* Half are of one size, which so fills many pages. */
        size_t size = index % 2 ? SLAB_LARGEST : 1 + test_random_below(SLAB_LARGEST);
        held[index] = (struct held){ slab_carve(&slab, size), size };
        assert_int_equal((uintptr_t)held[index].block % SLAB_STEP, 0);
        memset(held[index].block, (uint8_t)index, size);
    }
    for (size_t index = 0; index < BLOCKS; index++) {
        if (held[index].block)
            check_and_return(&slab, index);
    }
    assert_memory_equal(&slab, &(struct slab){ 0 }, sizeof slab);
}

static void blocks_lie_side_by_side_and_are_used_again(void **state)
{
    (void)state;
    struct slab slab = { 0 };
    uint8_t *first = slab_carve(&slab, 33);
    uint8_t *second = slab_carve(&slab, 40);
    assert_ptr_equal(second, first + 40);
    slab_return(&slab, first);
    assert_ptr_equal(slab_carve(&slab, 40), first);
    slab_return(&slab, first);
    slab_return(&slab, second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_never_overlap_and_all_pages_go),
        cmocka_unit_test(blocks_lie_side_by_side_and_are_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "brokerd/auth/source/cache.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void fingerprints_depend_on_key_and_on_field_boundaries(void **state)
{
    (void)state;
    const struct bytes fields[] = { BYTES("ab"), BYTES("c"), BYTES("a"), BYTES("bc") };
    struct bk_fingerprinter *one = bk_fingerprinter_new();
    struct bk_fingerprinter *other = bk_fingerprinter_new();
    struct bk_fingerprint first = bk_fingerprint_of(one, fields, 2);
    struct bk_fingerprint shifted = bk_fingerprint_of(one, fields + 2, 2);
    struct bk_fingerprint again = bk_fingerprint_of(one, fields, 2);
    struct bk_fingerprint foreign = bk_fingerprint_of(other, fields, 2);
    assert_true(bk_fingerprint_equal(&first, &again));
    assert_false(bk_fingerprint_equal(&first, &shifted));
    assert_false(bk_fingerprint_equal(&first, &foreign));
    bk_fingerprinter_free(one);
    bk_fingerprinter_free(other);
}

static void entries_expire_and_the_least_used_makes_room(void **state)
{
    (void)state;
    struct bk_cache cache = { .max_bytes = 4096 };
    const struct bk_verdict verdict = { .name = "dev" };
    const struct bk_fingerprint favourite = { { 0 } };
    bk_cache_put(&cache, &favourite, &verdict, 100);
    for (uint64_t i = 1; i <= 1000; i++) {
        bk_cache_put(&cache, &(struct bk_fingerprint){ { i % 7, i } }, &verdict, 100);
        assert_string_equal(bk_cache_get(&cache, &favourite, 99)->name, "dev");
        assert_true(cache.bytes <= cache.max_bytes);
    }
    assert_null(bk_cache_get(&cache, &(struct bk_fingerprint){ { 1, 1 } }, 0));
    assert_non_null(bk_cache_get(&cache, &(struct bk_fingerprint){ { 1000 % 7, 1000 } }, 0));
    assert_null(bk_cache_get(&cache, &favourite, 100));
    bk_cache_clear(&cache);
    assert_int_equal(cache.bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fingerprints_depend_on_key_and_on_field_boundaries),
        cmocka_unit_test(entries_expire_and_the_least_used_makes_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "brokerd/store/change.h"
#include "brokerd/store/test_model.h"

static void records_survive_encoding(void **state)
{
    (void)state;
    struct buf out = { 0 };
    for (uint32_t version = 1; version < 3000; version++) {
        struct bk_record record =
            model_record(version % BK_RECORD_KIND_COUNT, version % MODEL_IDS, version);
        out.len = 0;
        bk_change_write_record(&out, BK_ACTION_UPDATE, &record);
        struct bytes in = buf_bytes(&out);
        struct bk_change change;
        struct bk_record decoded = { 0 };
        assert_true(bk_change_read(&in, &change) && bk_change_decode(&change, &decoded));
        assert_int_equal(in.len, 0);
        assert_int_equal(change.action, BK_ACTION_UPDATE);
        assert_true(model_records_equal(&record, &decoded));

        in = bytes_of(out.ptr, version % out.len);
        assert_false(bk_change_read(&in, &change));
    }
    buf_deinit(&out);
}

static void the_encoding_is_the_documented_one(void **state)
{
    (void)state;
    struct bk_journal journal = { 0 };
    bk_journal_create(&journal,
                      &(struct bk_record){ BK_RECORD_DELAYED, 300, .delayed.due_ms = 129 });
    bk_journal_delete(&journal, BK_RECORD_RETAINED, 5);
    assert_true(bytes_equal(buf_bytes(&journal.pending),
                            BYTES("\x16\xac\x02\x06\x00\x00\x00\x81\x01\0\0\0\0\x35\x05")));
    assert_int_equal(journal.written, 2);
    buf_deinit(&journal.pending);
}

static void fields_that_an_older_version_lacked_are_empty(void **state)
{
    (void)state;
    struct bk_change change = { BK_ACTION_CREATE, BK_RECORD_WILL, 1, BYTES("\x07") };
    struct bk_record record;
    assert_true(bk_change_decode(&change, &record));
    assert_int_equal(record.will.message, 7);
    assert_int_equal(record.will.expiry_s, 0);
}

static void malformed_changes_are_refused(void **state)
{
    (void)state;
    const struct bytes cases[] = {
        BYTES("\x05\x01"),                                     /* no action */
        BYTES("\x3f\x01"),                                     /* no kind */
        BYTES("\x35\x00"),                                     /* id 0 */
        BYTES("\x35\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), /* id beyond INT64_MAX */
        BYTES("\x14\x01\x01\x00\x00\x00\x00"),                 /* a field too many */
        BYTES("\x10\x01\x02\x00\x00\x00\x05z"),                /* a topic longer than the body */
        BYTES("\x16\x01\x01\x00\x00\x00\x80"),                 /* half a number */
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct bytes in = cases[i];
        struct bk_change change;
        struct bk_record record;
        assert_false(bk_change_read(&in, &change) && bk_change_decode(&change, &record));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_survive_encoding),
        cmocka_unit_test(the_encoding_is_the_documented_one),
        cmocka_unit_test(fields_that_an_older_version_lacked_are_empty),
        cmocka_unit_test(malformed_changes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

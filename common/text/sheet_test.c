#include "common/text/sheet.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/testing/test_random.h"

static bool is_id(struct bytes cell)
{
    return bytes_equal(cell, BYTES("id"));
}

static bool print_row(void *out, const struct sheet_row *row, struct fault *fault)
{
    (void)fault;
    buf_printf(out, "%zu", row->number);
    for (size_t i = 0; i < row->count; i++)
        buf_printf(out, "<%.*s>", BYTES_ARG(sheet_unguard(row->cells[i])));
    return true;
}

static void expect(struct bytes file, struct bytes start)
{
    struct fault fault;
    struct buf out = { 0 };
    struct sheet_reader reader = { is_id, "id", print_row, .context = &out };
    assert_true(sheet_load(&fault));
    bool read = sheet_read(&reader, file, &fault);
    struct bytes got = read ? buf_bytes(&out) : bytes_str(fault.message);
    if (!(read ? bytes_equal : bytes_starts_with)(got, start))
        fail_msg("%.*s: got %.*s", BYTES_ARG(file), BYTES_ARG(got));
    buf_deinit(&out);
}

static void rows_have_the_numbers_that_a_spreadsheet_shows(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "\xef\xbb\xbfid;b\r\n\r\n;\r\n1,5; x", "1<id><b>4<1,5>< x>" },
        { "A \"title\n\nb, id\n\"1\n2\", \"3\"\n4, 5 \n", "3<b><id>4<1\n2><3>5<4><5>" },
        { "id\tb\r1\t\r", "1<id><b>2<1><>" },
        { "id\n1\n2\"\n", "row 3: a quotation mark" },
        { "id\n\"1\n2\n", "row 2: a quotation mark" },
        { "name\n1\n", "the file needs a header" },
        { "", "the file needs a header" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect(bytes_str(cases[i][0]), bytes_str(cases[i][1]));
}

static void cells_are_no_formulas_and_read_back_the_same(void **state)
{
    (void)state;
    test_random_seed(1);
    for (unsigned round = 0; round < 5000; round++) {
        uint8_t text[5];
        size_t len = test_random_below(sizeof text + 1);
        for (size_t i = 0; i < len; i++)
            text[i] = (uint8_t) "=+-@' \t\n\",;a"[test_random_below(12)];
        struct buf file = { 0 };
        struct buf expected = { 0 };
        buf_printf(&file, "id,b\nx,");
        size_t start = file.len + 1;
        sheet_append_cell(&file, bytes_of(text, len));
        while (bytes_has(BYTES(" \t\n"), file.ptr[start]))
            start++;
        assert_false(bytes_has(BYTES("=+-@"), file.ptr[start]));
        buf_printf(&expected, "1<id><b>2<x><%.*s>", BYTES_ARG(bytes_of(text, len)));
        expect(buf_bytes(&file), buf_bytes(&expected));
        buf_deinit(&file);
        buf_deinit(&expected);
    }
}

static void a_negative_number_stays_one(void **state)
{
    (void)state;
    struct buf out = { 0 };
    sheet_append_cell(&out, BYTES("-21.5"));
    sheet_append_cell(&out, BYTES("-2+1"));
    assert_true(bytes_equal(buf_bytes(&out), BYTES("\"-21.5\"\"'-2+1\"")));
    buf_deinit(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_have_the_numbers_that_a_spreadsheet_shows),
        cmocka_unit_test(cells_are_no_formulas_and_read_back_the_same),
        cmocka_unit_test(a_negative_number_stays_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

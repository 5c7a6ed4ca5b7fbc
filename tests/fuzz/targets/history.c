/* After a line "numbers", form feeds divide the input into payloads, which are summarised. It is
 * also read whole as a summary and a column from a damaged file, and as the name of a file. After a
 * line "rows", it changes the rows of a file. */
#include <math.h>

#include "common/history/column.h"
#include "common/history/files.h"
#include "common/history/summary.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/history_rows.h"

static void add_checked(void *summary, struct bytes field, const struct history_figures *figures)
{
    REQUIRE(field.len <= HISTORY_MAX_FIELD_BYTES && figures->count);
    REQUIRE(isfinite(figures->min) && isfinite(figures->mean) && isfinite(figures->max));
    history_summary_add(summary, field, figures);
}

static void check_name(struct bytes input)
{
    struct history_name name;
    char *text = bytes_dup(input);
    REQUIRE(!history_name_parse(text, &name) || strspn(text, "0123456789-.db") == strlen(text));
    free(text);
}

static void check_column(struct bytes input)
{
    struct history_column column = { 0 };
    struct history_reading again = { 0 };
    for (struct history_reading next = { 0 }; history_column_next(&input, &next);) {
        column.encoded.len = 0;
        history_column_add(&column, next);
        struct bytes encoded = buf_bytes(&column.encoded);
        REQUIRE(isfinite(next.value) && history_column_next(&encoded, &again) && !encoded.len);
        REQUIRE(again.topic == next.topic && again.time_ms == next.time_ms &&
                again.value == next.value);
    }
    buf_deinit(&column.encoded);
}

static void check_numbers(struct bytes input)
{
    struct history_summary summary = { 0 };
    struct history_summary again = { 0 };
    struct buf encoded = { 0 };
    check_name(input);
    check_column(input);
    history_summary_decode(input, add_checked, &again);
    history_summary_deinit(&again);

    while (input.len)
        history_numbers(fuzz_until(&input, '\f'), add_checked, &summary);
    history_summary_encode(&summary, &encoded);
    REQUIRE(history_summary_decode(buf_bytes(&encoded), add_checked, &again) == !summary.partial);
    REQUIRE(bytes_equal(buf_bytes(&again.fields), buf_bytes(&summary.fields)));
    REQUIRE(bytes_equal(buf_bytes(&again.names), buf_bytes(&summary.names)));
    history_summary_deinit(&summary);
    history_summary_deinit(&again);
    buf_deinit(&encoded);
}

void fuzz_one(struct bytes input)
{
    static const struct fuzz_parser parsers[] = {
        { "numbers", check_numbers },
        { "rows", fuzz_history_rows },
    };
    fuzz_dispatch(input, parsers, ARRAY_LEN(parsers));
}

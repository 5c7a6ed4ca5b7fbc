#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "brokerd/base/events.h"
#include "common/text/log.h"

static void repeats_become_a_total_for_the_first(void **state)
{
    (void)state;
    struct bk_events *events = bk_events_new();
    struct bk_event full = { .type = EVENT_DROPPED,
                             .reason = REASON_QUEUE_FULL,
                             .client_id = BYTES("a"),
                             .topic = BYTES("t") };
    for (int i = 0; i < 5; i++)
        bk_events_add(events, &full, 1000);
    full.client_id = BYTES("b");
    bk_events_add(events, &full, 1000);
    assert_true(bk_events_tick(events, 2000));

    const struct bk_event_entry *first = bk_events_after(events, 0);
    assert_int_equal(first->event.count, 1);
    assert_string_equal(first->event.detail, "t");
    const struct bk_event_entry *total = bk_events_next(bk_events_next(first));
    assert_int_equal(total->fold, first->serial);
    assert_int_equal(total->event.count, 5);
    assert_null(bk_events_next(total));

    assert_false(bk_events_tick(events, 60000));
    bk_events_add(events, &full, 60000);
    assert_int_equal(bk_events_after(events, 3)->fold, 0);
    bk_events_free(events);
}

static void each_topic_has_its_run_until_there_are_too_many(void **state)
{
    (void)state;
    enum { TOPICS = 100, RUNS = 32 };
    struct bk_events *events = bk_events_new();
    char topic[16];
    for (int i = 0; i < 2 * TOPICS; i++) {
        (void)snprintf(topic, sizeof topic, "t/%d", i % TOPICS);
        struct bk_event full = { .type = EVENT_DROPPED,
                                 .reason = REASON_QUEUE_FULL,
                                 .topic = bytes_str(topic) };
        bk_events_add(events, &full, 1000);
    }
    bk_events_tick(events, 2000);

    const struct bk_event_entry *total = bk_events_after(events, RUNS);
    assert_string_equal(total->event.detail, "t/0 and other topics");
    assert_int_equal(total->event.count, 2 * (1 + TOPICS - RUNS));
    for (int i = 1; i < RUNS; i++) {
        total = bk_events_next(total);
        (void)snprintf(topic, sizeof topic, "t/%d", i);
        assert_string_equal(total->event.detail, topic);
        assert_int_equal(total->event.count, 2);
    }
    assert_null(bk_events_next(total));
    bk_events_free(events);
}

static void full_ring_overwrites_the_oldest(void **state)
{
    (void)state;
    enum { COUNT = 200000 };
    struct bk_events *events = bk_events_new();
    for (int i = 0; i < COUNT; i++)
        bk_events_add(events, &(struct bk_event){ .client_id = BYTES("\xff!") }, 1000);
    const struct bk_event_entry *entry = bk_events_after(events, 0);
    uint64_t serial = entry->serial;
    assert_in_range(serial, 2, COUNT - 50000);
    for (; entry; entry = bk_events_after(events, serial++)) {
        assert_int_equal(entry->serial, serial);
        assert_true(bytes_equal(entry->event.client_id, BYTES("?!")));
    }
    assert_int_equal(serial, COUNT + 1);
    bk_events_free(events);
}

int main(void)
{
    log_setup("test", LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeats_become_a_total_for_the_first),
        cmocka_unit_test(each_topic_has_its_run_until_there_are_too_many),
        cmocka_unit_test(full_ring_overwrites_the_oldest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

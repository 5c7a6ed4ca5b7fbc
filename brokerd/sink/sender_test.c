#include "brokerd/sink/sender.h"

#include <stdlib.h>

#include "common/testing/test_directory.h"
#include "common/testing/test_random.h"
#include "common/text/jsonx.h"
#include "proto-ipc/model/base/model.h"

enum { ROWS = 200, LONG_OUTAGE_TURNS = 40 };

/* A target that fails in one way: for the bad rows, and for all during an outage. */
static struct fake {
    enum bk_send_outcome failure;
    bool bad[ROWS];
    unsigned outage_sends;
    bool undoes_trials;
    unsigned taken[ROWS];
    long latest;
    bool disordered;
} fake;

static void *open_fake(struct bk_target_setup setup, struct fault *fault)
{
    (void)setup, (void)fault;
    return &fake;
}

static void close_fake(void *target)
{
    (void)target;
}

static long number_of(const struct bk_output *row)
{
    return strtol((const char *)row->body.ptr + strlen("{\"n\":"), NULL, 10);
}

static enum bk_send_outcome send_fake(void *target, struct bk_batch *batch, struct fault *fault)
{
    (void)target;
    bool fails = fake.outage_sends > 0;
    fake.outage_sends -= fails;
    fault_format(fault, FAULT_UNAVAILABLE, "no");
    for (size_t i = 0; i < batch->count; i++)
        fails |= fake.bad[number_of(batch->rows[i])];
    for (size_t i = 0; !fails && !(batch->is_trial && fake.undoes_trials) && i < batch->count;
         i++) {
        long number = number_of(batch->rows[i]);
        fake.disordered |= number < fake.latest;
        fake.latest = number;
        fake.taken[number]++;
    }
    return fails ? fake.failure : BK_SEND_TAKEN;
}

static void add_rows(struct bk_sender *sender, int first, int end)
{
    for (int number = first; number < end; number++) {
        char *payload = mem_printf("%d", number);
        struct query_message message = { .topic = BYTES("t"), .payload = bytes_str(payload) };
        list_append(&sender->items, &bk_item_new(&message)->node);
        free(payload);
    }
}

/* With no pauses. */
static void drain(struct bk_sender *sender)
{
    struct list finished = { 0 };
    for (int turn = 0; sender->items.first; turn++) {
        assert_true(turn < 100 * ROWS);
        sender->next_try_ms = 0;
        bk_sender_run(sender, &finished);
    }
    bk_items_free(&finished);
}

/* The first `before` rows go ahead of an outage of so many sends. Checks each row's fate. */
static void send_all(int before, unsigned outage_sends)
{
    static const atomic_bool never = false;
    struct fault fault;
    struct json_object *json =
        json_tokener_parse("{'name': 's', 'kind': 'http', 'http': {'url': 'http://127.0.0.1/'},"
                           " 'sql': 'SELECT payload AS n FROM \"t\"'}");
    const struct sink_config *config = model_read(&sink_schema, json, &fault);
    const struct bk_target_type type = { .undoes_trials = fake.undoes_trials,
                                         .open = open_fake,
                                         .send = send_fake,
                                         .close = close_fake };
    struct bk_aside_file *file = bk_aside_file_new(".");
    struct bk_sender sender = { .aside = bk_aside_new(file, "s"), .stopping = &never };
    bk_sender_configure(&sender, config, &type);
    add_rows(&sender, 0, before);
    drain(&sender);
    fake.outage_sends = outage_sends;
    add_rows(&sender, before, ROWS);
    drain(&sender);

    uint64_t bad = 0;
    for (size_t i = 0; i < ROWS; i++) {
        bad += fake.bad[i];
        assert_int_equal(fake.taken[i] > 0, !fake.bad[i]);
        assert_true(fake.taken[i] <= 1 || !fake.undoes_trials);
    }
    assert_int_equal(bk_aside_count(sender.aside), bad);
    assert_false(sender.failing);
    bk_sender_deinit(&sender);
    model_unref(sender.aside);
    model_unref(file);
    model_unref(config);
    json_object_put(json);
}

static void just_the_bad_rows_are_set_aside_and_the_rest_keep_their_order(void **state)
{
    (void)state;
    static const enum bk_send_outcome failures[] = { BK_SEND_REJECTED, BK_SEND_DOUBTFUL,
                                                     BK_SEND_UNANSWERED };
    test_random_seed(3);
    for (unsigned round = 0; round < 12; round++) {
        fake = (struct fake){ failures[round % 3], .undoes_trials = round % 2 };
        for (int i = 0; i < 3; i++) {
            uint32_t first = 1 + test_random_below(ROWS - 3);
            fake.bad[first] = true;
            fake.bad[first + test_random_below(2)] = true;
        }
        send_all(1, 0);
        assert_false(fake.disordered);
    }
}

static void time_outs_of_any_length_cost_no_row_and_no_order(void **state)
{
    (void)state;
    for (unsigned sends = 1; sends < LONG_OUTAGE_TURNS; sends++) {
        for (unsigned kind = 0; kind < 4; kind++) {
            fake = (struct fake){ BK_SEND_UNANSWERED, .undoes_trials = kind & 1 };
            send_all(kind & 2 ? 1 : 0, sends);
            assert_false(fake.disordered);
        }
    }
}

static void a_first_row_that_times_out_gives_way_in_the_end(void **state)
{
    (void)state;
    for (int undoes = 0; undoes <= 1; undoes++) {
        fake = (struct fake){ BK_SEND_UNANSWERED, .bad[0] = true, .undoes_trials = undoes };
        send_all(0, 0);
        assert_true(!fake.disordered || !undoes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_directory(just_the_bad_rows_are_set_aside_and_the_rest_keep_their_order),
        in_directory(time_outs_of_any_length_cost_no_row_and_no_order),
        in_directory(a_first_row_that_times_out_gives_way_in_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

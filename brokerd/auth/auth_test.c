/* Verdicts reach a login only when the loop runs, so between log_in() and settle() a test can
 * change anything "while the hash is running" without a race. */
#include "brokerd/auth/auth.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/access/password.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/mqtt/mqtt.h"
#include "common/text/jsonx.h"
#include "proto-ipc/model/base/model.h"

enum { PATIENCE_MS = 60000 };

#define RIGHT "correct horse"

/* Of RIGHT, with 101 rounds. */
static const char quick_hash[] = "$7$101$AAECAwQFBgcICQoL$lp0Cm29zl+CI/RXyXDKvLye7OxM3OuE6RMzgXTX/"
                                 "f3imS/pFh2Ur7yarLDpKRUKpB0tOj6l0UrRv41zqxmD4tg==";
static char *slow_hash;

static struct {
    uv_loop_t loop;
    struct user_set users;
    struct bk_auth *auth;
    struct bk_authenticator gate;
    size_t ended;
    int64_t opened_ms;
} world;

struct outcome {
    void *ticket; /* NULL if it ended at once */
    size_t rank;  /* 1 for the first login to end; 0 while it waits */
    enum reason refusal;
    uint8_t code;
    uint64_t user_id;
};

static void put_user(const char *name, uint64_t id, const char *hash, bool enabled)
{
    user_free(user_set_take(&world.users, bytes_str(name)));
    user_set_add(
        &world.users,
        user_new(&(struct user){
            .id = id, .name = bytes_str(name), .password_hash = hash, .enabled = enabled }));
}

static int open_world(void **state)
{
    (void)state;
    assert_int_equal(uv_loop_init(&world.loop), 0);
    user_set_init(&world.users);
    world.auth = bk_auth_open(&world.loop);
    world.gate = bk_auth_authenticator(world.auth);
    world.ended = 0;
    world.opened_ms = clock_monotonic_ms();
    bk_auth_set_users(world.auth, &world.users);
    put_user("slow", 1, slow_hash, true);
    put_user("quick", 2, quick_hash, true);
    return 0;
}

static int close_world(void **state)
{
    (void)state;
    bk_auth_close(world.auth);
    uv_run(&world.loop, UV_RUN_DEFAULT);
    user_set_deinit(&world.users);
    return uv_loop_close(&world.loop);
}

static void on_done(void *waiter, const struct bk_login_result *result)
{
    struct outcome *outcome = waiter;
    assert_int_equal(outcome->rank, 0);
    outcome->rank = ++world.ended;
    outcome->refusal = result->refusal;
    outcome->code = result->code;
    outcome->user_id = result->identity.user_id;
}

static void log_in_from(struct outcome *outcome, const char *ip, const char *name,
                        const char *password)
{
    struct bk_login login = { .client_id = BYTES("c"),
                              .username = bytes_str(name),
                              .password = bytes_str(password) };
    assert_true(address_parse_ip(&login.peer, ip));
    *outcome = (struct outcome){ 0 };
    outcome->ticket = world.gate.begin(world.gate.context, &login, on_done, outcome);
}

static void log_in(struct outcome *outcome, const char *name, const char *password)
{
    log_in_from(outcome, "192.0.2.1", name, password);
}

static enum reason settle(const struct outcome *outcome)
{
    while (!outcome->rank)
        uv_run(&world.loop, UV_RUN_ONCE);
    return outcome->refusal;
}

static void equal_logins_share_a_hash_and_are_remembered(void **state)
{
    (void)state;
    /* Far more than the queue holds, were they hashed one by one. */
    static struct outcome crowd[5000];
    for (size_t i = 0; i < ARRAY_LEN(crowd); i++)
        log_in(&crowd[i], "slow", RIGHT);
    world.gate.cancel(world.gate.context, crowd[0].ticket);
    for (size_t i = 1; i < ARRAY_LEN(crowd); i++)
        assert_int_equal(settle(&crowd[i]), REASON_NONE);
    assert_int_equal(crowd[0].rank, 0);

    struct outcome again;
    log_in(&again, "slow", RIGHT);
    assert_null(again.ticket);
    assert_int_equal(again.user_id, 1);
    log_in(&again, "slow", RIGHT "!");
    assert_int_equal(settle(&again), REASON_WRONG_PASSWORD);
}

static void a_client_that_gives_up_during_its_hash_gets_in_later(void **state)
{
    (void)state;
    for (bool remembered = false; !remembered;) {
        struct outcome outcome;
        log_in(&outcome, "slow", RIGHT);
        remembered = !outcome.ticket;
        if (outcome.ticket) {
            uv_sleep(5); /* its patience, which is far shorter than the hash */
            world.gate.cancel(world.gate.context, outcome.ticket);
            uv_run(&world.loop, UV_RUN_NOWAIT);
        }
        assert_int_equal(outcome.user_id, remembered ? 1 : 0);
        assert_true(clock_monotonic_ms() - world.opened_ms < PATIENCE_MS);
    }
}

static void a_user_changed_during_the_hash_is_judged_as_it_is_now(void **state)
{
    (void)state;
    char secret[PASSWORD_SECRET_SIZE];
    char *other_hash = password_generate(secret);
    const struct {
        const char *hash; /* NULL deletes */
        bool enabled;
        enum reason expected;
    } changes[] = {
        { other_hash, true, REASON_WRONG_PASSWORD },
        { quick_hash, false, REASON_USER_DISABLED },
        { NULL, true, REASON_UNKNOWN_USER },
        { slow_hash, true, REASON_NONE },
    };
    struct outcome outcomes[ARRAY_LEN(changes)];
    static const char *const names[] = { "a", "b", "c", "d" };
    for (size_t i = 0; i < ARRAY_LEN(changes); i++) {
        put_user(names[i], 10 + i, quick_hash, true);
        log_in(&outcomes[i], names[i], RIGHT);
        assert_non_null(outcomes[i].ticket);
        user_free(user_set_take(&world.users, bytes_str(names[i])));
        if (changes[i].hash)
            put_user(names[i], 20 + i, changes[i].hash, changes[i].enabled);
    }
    for (size_t i = 0; i < ARRAY_LEN(changes); i++)
        assert_int_equal(settle(&outcomes[i]), changes[i].expected);
    assert_int_equal(outcomes[3].user_id, 23);
    free(other_hash);
}

static void a_ban_made_during_the_hash_holds(void **state)
{
    (void)state;
    struct outcome outcome;
    log_in(&outcome, "quick", RIGHT);
    static struct ban ban = { .kind = BAN_USERNAME, .value = "quick" };
    struct bans *bans = model_new(sizeof *bans, NULL);
    *bans = (struct bans){ .items = &ban, .count = 1 };
    bk_auth_set_bans(world.auth, bans);
    model_unref(bans);
    assert_int_equal(settle(&outcome), REASON_BANNED);
}

static void a_login_that_waits_through_a_switch_meets_the_new_source(void **state)
{
    (void)state;
    struct outcome outcome;
    log_in(&outcome, "quick", RIGHT);
    struct fault fault;
    struct json_object *object = jsonx_parse(
        BYTES("{\"backend\":\"jwt\",\"jwt\":{\"algorithm\":\"HS256\",\"secret\":\"s\"}}"), &fault);
    const struct auth_config *config = auth_config_from_json(object, &fault);
    assert_true(bk_auth_set_source(world.auth, config));
    assert_false(bk_auth_set_source(world.auth, config));
    model_unref(config);
    json_object_put(object);
    assert_int_equal(outcome.rank, 0);
    assert_int_equal(settle(&outcome), REASON_TOKEN_MALFORMED);
    assert_false(world.gate.source_active(world.gate.context, BK_SOURCE_BUILTIN));
}

static void refusals_look_alike_and_wait_even_when_remembered(void **state)
{
    (void)state;
    put_user("off", 3, quick_hash, false);
    static const char *const names[] = { "nobody", "off", "quick", "slow" };
    static const enum reason reasons[] = { REASON_UNKNOWN_USER, REASON_USER_DISABLED,
                                           REASON_WRONG_PASSWORD, REASON_WRONG_PASSWORD };
    for (size_t i = 0; i < 2 * ARRAY_LEN(names); i++) {
        struct outcome outcome;
        log_in(&outcome, names[i / 2], "a guess");
        assert_non_null(outcome.ticket);
        assert_int_equal(settle(&outcome), reasons[i / 2]);
        assert_int_equal(outcome.code, MQTT_BAD_CREDENTIALS);
    }
}

static void a_refusal_without_a_hash_is_delayed(void **state)
{
    (void)state;
    put_user("off", 3, quick_hash, false);
    struct bk_login login = { .client_id = BYTES("c"), .certificate_name = BYTES("off") };
    struct outcome outcome = { 0 };
    int64_t began_ms = clock_monotonic_ms();
    world.gate.begin(world.gate.context, &login, on_done, &outcome);
    assert_int_equal(settle(&outcome), REASON_USER_DISABLED);
    assert_true(clock_monotonic_ms() - began_ms >= 100);
}

static void guesses_from_one_address_hold_up_nobody_else(void **state)
{
    (void)state;
    static struct outcome guesses[5000];
    for (size_t i = 0; i < ARRAY_LEN(guesses); i++) {
        char guess[16];
        assert_true(snprintf(guess, sizeof guess, "guess %zu", i) > 0);
        log_in(&guesses[i], "slow", guess);
    }
    char secret[PASSWORD_SECRET_SIZE];
    char *hash = password_generate(secret);
    put_user("generated", 3, hash, true);
    free(hash);

    struct outcome others[3];
    log_in(&others[0], "generated", secret);
    assert_null(others[0].ticket);
    log_in(&others[1], "quick", RIGHT);
    log_in_from(&others[2], "192.0.2.2", "slow", RIGHT);
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        assert_int_equal(settle(&others[i]), REASON_NONE);

    size_t busy = 0;
    size_t waiting = 0;
    for (size_t i = 0; i < ARRAY_LEN(guesses); i++) {
        busy += guesses[i].code == MQTT_SERVER_BUSY;
        waiting += !guesses[i].rank;
        if (!guesses[i].rank)
            world.gate.cancel(world.gate.context, guesses[i].ticket);
    }
    assert_true(busy > 1000);
    assert_true(waiting > 50);
}

/* Makes more different guesses than the queue of slow hashes holds, and returns how many of the
 * first 300 to end are turned away as busy. Without a name, each guess has a new name and the same
 * password. */
static size_t count_busy(const char *name)
{
    static struct outcome guesses[4500];
    static unsigned serial;
    for (size_t i = 0; i < ARRAY_LEN(guesses); i++) {
        char text[16];
        assert_true(snprintf(text, sizeof text, "guess %u", serial++) > 0);
        log_in(&guesses[i], name ? name : text, name ? text : "a guess");
    }
    size_t first = world.ended;
    while (world.ended < first + 300)
        uv_run(&world.loop, UV_RUN_ONCE);

    size_t busy = 0;
    for (size_t i = 0; i < ARRAY_LEN(guesses); i++) {
        busy += guesses[i].code == MQTT_SERVER_BUSY;
        if (!guesses[i].rank)
            world.gate.cancel(world.gate.context, guesses[i].ticket);
    }
    return busy;
}

static void every_kind_of_name_waits_in_the_queue_of_slow_hashes(void **state)
{
    (void)state;
    char secret[PASSWORD_SECRET_SIZE];
    char *hash = password_generate(secret);
    put_user("generated", 3, hash, true);
    put_user("off", 4, slow_hash, false);
    free(hash);
    static const char *const names[] = { "slow", "quick", "generated", "off", "nobody", NULL };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        assert_int_not_equal(count_busy(names[i]), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_world, close_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(equal_logins_share_a_hash_and_are_remembered),
        TEST(a_client_that_gives_up_during_its_hash_gets_in_later),
        TEST(a_user_changed_during_the_hash_is_judged_as_it_is_now),
        TEST(a_ban_made_during_the_hash_holds),
        TEST(a_login_that_waits_through_a_switch_meets_the_new_source),
        TEST(refusals_look_alike_and_wait_even_when_remembered),
        TEST(a_refusal_without_a_hash_is_delayed),
        TEST(every_kind_of_name_waits_in_the_queue_of_slow_hashes),
        TEST(guesses_from_one_address_hold_up_nobody_else),
    };
    slow_hash = password_hash(BYTES(RIGHT));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    free(slow_hash);
    return failures;
}

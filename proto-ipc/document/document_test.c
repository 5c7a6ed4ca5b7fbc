/* Reading users.json, and the three ways by which a change reaches another copy of it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/testing/test_random.h"
#include "proto-ipc/document/delta.h"
#include "proto-ipc/model/settings.h"

#define HASH "pbkdf2-sha256$1$AAAAAAAAAAAAAAAAAAAAAA==$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
#define USER(id, name) "{\"id\":" #id ",\"username\":\"" name "\",\"passwordHash\":\"" HASH "\"}"
#define SAMPLE                                         \
    "{\"users\": [" USER(7, "a]},\\\"") " ,\r\n" USER( \
        3, "b") "], \"settings\": {\"broker\": {\"maxInflight\": 5}},\t\"version\": 1}"

static bool parses(struct bytes text, struct fault *fault)
{
    struct document document;
    document_init(&document);
    bool parsed = document_parse(&document, text, DOCUMENT_TO_WRITE, fault);
    document_deinit(&document);
    return parsed;
}

static void keys_come_in_any_order_and_missing_ones_take_defaults(void **state)
{
    (void)state;
    struct document document;
    struct fault fault;
    document_init(&document);
    assert_true(
        document_parse(&document, BYTES("\xef\xbb\xbf" SAMPLE "\r\n"), DOCUMENT_TO_SERVE, &fault));
    const struct broker_settings *settings = document.sections[SECTION_BROKER];
    assert_int_equal(settings->max_inflight, 5);
    assert_int_equal(settings->max_topic_levels, 128);
    assert_int_equal(user_set_count(&document.users), 2);
    assert_int_equal(user_set_find(&document.users, BYTES("a]},\""))->id, 7);
    assert_true(user_set_find_id(&document.users, 3)->enabled);
    assert_int_equal(document.last_user_id, 7);
    document_deinit(&document);
}

static void damage_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "", "line 1, column 1: the text ends too early" },
        { "{}", "version:" },
        { "{\"version\":1,\n \"users\":[" USER(1, "a") ",]}", "line 2" },
        { "{\"version\":1,\n \"bans\":[\n// none\n]}", "line 3, column 1: unexpected character" },
        { "{\"version\":1,\"温度\":1}", "温度: unknown key" },
        { "{\"version\":1} {}", "more text follows" },
        { "{\"version\":1,\"users\":[],\"users\":[]}", "used twice" },
        { "{\"version\":1,\"users\":{}}", "users:" },
        { "{\"version\":1,\"users\":[null]}", "users[0]:" },
        { "{\"version\":1,\"users\":[" USER(1, "a") "," USER(1, "b") "]}",
          "users[1].id: is used twice" },
        { "{\"version\":1,\"users\":[" USER(1, "a") "," USER(2, "a") "]}",
          "users[1].username: is used twice" },
        { "{\"version\":1,\"user\":[]}", "user: unknown key" },
        { "{\"version\":1,\"rules\":{\"limit\":[]}}", "rules.limit: unknown key" },
        { "{\"version\":1,\"rules\":{\"limits\":[{\"filter\":\"a\"}]}}",
          "rules.limits[0].messagesPerSecond:" },
        { "{\"users\":[{\"shape\":\"new\"}],\"more\":1,\"version\":3}",
          "format 3 is from a newer release" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct fault fault;
        assert_false(parses(bytes_str(cases[i][0]), &fault));
        if (!strstr(fault.message, cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], fault.message);
    }
}

static void no_beginning_of_a_file_passes_for_the_whole(void **state)
{
    (void)state;
    struct fault fault;
    for (size_t len = 0; len < strlen(SAMPLE); len++)
        assert_false(parses(bytes_of(SAMPLE, len), &fault));
}

static void what_is_accepted_is_json(void **state)
{
    (void)state;
    static const char signs[] = "{}[]:,\" \n1";
    size_t accepted = 0;
    for (int round = 0; round < 3000; round++) {
        char text[] = SAMPLE;
        text[test_random_below(sizeof text - 1)] = signs[test_random_below(sizeof signs - 1)];
        struct fault fault;
        if (!parses(bytes_str(text), &fault))
            continue;
        accepted++;
        struct json_object *whole = json_tokener_parse(text);
        assert_non_null(whole);
        json_object_put(whole);
    }
    assert_true(accepted > 0);
}

static void put_user(struct delta *delta, struct user fields)
{
    fields.password_hash = HASH;
    struct json_object *json = user_to_stored_json(&fields);
    fields.text = jsonx_print(json);
    user_set_add(&delta->put, user_new(&fields));
    json_object_put(json);
}

static void make_random_delta(struct delta *delta, const struct document *base)
{
    uint64_t id = base->last_user_id;
    size_t rarity = 1 + test_random_below(20);
    for (int i = 0; i < 2 * DELTA_PART_USERS; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "u%d", i);
        const struct user *old = user_set_find(&base->users, bytes_str(name));
        if (test_random_below(rarity))
            continue;
        if (old && test_random_below(2))
            user_set_add(&delta->removed, user_new(old));
        else
            put_user(delta, (struct user){ .id = old ? old->id : ++id,
                                           .name = bytes_str(name),
                                           .enabled = !old || !old->enabled });
    }
    struct fault fault;
    struct json_object *settings = json_object_new_object();
    jsonx_set_int(settings, "maxInflight", (int64_t)test_random_below(100));
    if (test_random_below(2))
        delta->sections[SECTION_BROKER] = section_read(SECTION_BROKER, settings, "", &fault);
    json_object_put(settings);
}

static void assert_same(const struct document *a, const struct document *b)
{
    struct delta difference;
    delta_init(&difference);
    delta_between(&difference, a, b);
    assert_true(delta_is_empty(&difference));
    assert_int_equal(user_set_count(&a->users), user_set_count(&b->users));
}

static void send_in_parts(const struct delta *delta, struct document *to)
{
    struct delta received;
    struct fault fault;
    delta_init(&received);
    for (size_t i = 0; i < delta_part_count(delta); i++) {
        struct json_object *written = delta_write_part(delta, i);
        struct json_object *part = jsonx_parse(jsonx_print(written), &fault);
        assert_true(delta_read_part(&received, part, to, &fault));
        json_object_put(written);
        json_object_put(part);
    }
    delta_apply(&received, to);
    delta_deinit(&received);
}

static void parts_the_file_and_a_comparison_all_give_the_same_document(void **state)
{
    (void)state;
    struct document writer;
    struct document by_parts;
    struct document by_comparison;
    document_init(&writer);
    document_init(&by_parts);
    document_init(&by_comparison);
    for (int round = 0; round < 40; round++) {
        struct delta delta;
        struct buf text = { 0 };
        delta_init(&delta);
        make_random_delta(&delta, &writer);
        size_t expected = user_set_count(&writer.users) + user_set_count(&delta.put);
        send_in_parts(&delta, &by_parts);
        delta_print_document(&delta, &writer, &text);
        delta_apply(&delta, &writer);
        assert_int_equal(user_set_count(&writer.users), expected - user_set_count(&delta.removed));
        delta_deinit(&delta);

        struct document by_file;
        struct fault fault;
        document_init(&by_file);
        assert_true(document_parse(&by_file, buf_bytes(&text), DOCUMENT_TO_SERVE, &fault));
        assert_int_equal(by_file.last_user_id, writer.last_user_id);
        assert_same(&writer, &by_file);
        assert_same(&writer, &by_parts);
        /* Skipping rounds lets a name come back under another id. */
        if (test_random_below(3) == 0) {
            delta_between(&delta, &by_comparison, &by_file);
            delta_apply(&delta, &by_comparison);
            delta_deinit(&delta);
            assert_same(&writer, &by_comparison);
        }
        document_deinit(&by_file);
        buf_deinit(&text);
    }
    document_deinit(&by_comparison);
    document_deinit(&by_parts);
    document_deinit(&writer);
}

static void a_part_that_does_not_fit_is_refused(void **state)
{
    (void)state;
    static const char *const parts[] = {
        "{\"put\":[" USER(7, "b") "]}",
        "{\"put\":[" USER(5, "new") "]}",
        "{\"put\":[" USER(8, "c") "," USER(8, "d") "]}",
        "{\"remove\":[\"b\"],\"put\":[" USER(3, "b") "]}",
        "{\"remove\":[\"nobody\"]}",
    };
    struct document base;
    struct fault fault;
    document_init(&base);
    assert_true(document_parse(&base, BYTES(SAMPLE), DOCUMENT_TO_SERVE, &fault));
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        struct delta delta;
        delta_init(&delta);
        struct json_object *part = json_tokener_parse(parts[i]);
        assert_false(delta_read_part(&delta, part, &base, &fault));
        json_object_put(part);
        delta_deinit(&delta);
    }
    document_deinit(&base);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_come_in_any_order_and_missing_ones_take_defaults),
        cmocka_unit_test(damage_is_named),
        cmocka_unit_test(no_beginning_of_a_file_passes_for_the_whole),
        cmocka_unit_test(what_is_accepted_is_json),
        cmocka_unit_test(parts_the_file_and_a_comparison_all_give_the_same_document),
        cmocka_unit_test(a_part_that_does_not_fit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

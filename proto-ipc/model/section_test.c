#include "proto-ipc/model/section.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "proto-ipc/model/access/ban.h"
#include "proto-ipc/model/bridge.h"

/* text has single quotes in place of double ones. */
static const void *read_text(enum section section, const char *text, struct fault *fault)
{
    char *quoted = mem_strdup(text);
    for (char *at = strchr(quoted, '\''); at; at = strchr(at, '\''))
        *at = '"';
    struct json_object *json = jsonx_parse(bytes_str(quoted), fault);
    assert_non_null(json);
    const void *model = section_read(section, json, "", fault);
    json_object_put(json);
    free(quoted);
    return model;
}

#define REWRITE(regex, destination) \
    "[{'filter':'#','regex':'" regex "','destination':'" destination "'}]"
#define BRIDGE(address, rest) "[{'name':'b','address':'" address "'" rest "}]"

static void a_fault_names_the_field_and_the_position(void **state)
{
    (void)state;
    static const struct {
        enum section section;
        const char *text;
        const char *field;
        const char *detail;
    } cases[] = {
        { SECTION_BROKER, "{'maxInflight':65536}", "maxInflight:", "65535" },
        { SECTION_BROKER, "{'maxInflight':'5'}", "maxInflight:", "number" },
        { SECTION_BROKER, "{'maxinflight':5}", "maxinflight:", "unknown key" },
        { SECTION_BROKER, "{'sharedAcl':[{'filter':'a#','access':'read','allow':true}]}",
          "sharedAcl[0].filter:", "" },
        { SECTION_BROKER, "[]", "body:", "object" },
        { SECTION_SMTP, "{'host':'a b'}", "host:", "position 2" },
        { SECTION_ALERTS, "{'to':['a@b','a@b\\r\\nBcc: c@d']}", "to[1]:", "position 4" },
        { SECTION_REWRITE, REWRITE("ab)", "x"), "[0].regex:", "position 3" },
        { SECTION_REWRITE, REWRITE("(a)", "x/$1/$2"), "[0].destination:", "$2 at position 6" },
        { SECTION_REWRITE, REWRITE("(a)", "$$2/$0"), "[0].destination:", "$0 at position 5" },
        { SECTION_REWRITE, REWRITE("(a)", "x/+"), "[0].destination:", "position 3" },
        { SECTION_AUTOSUBSCRIBE, "[{'filter':'a'},{'filter':'a/#/b'}]",
          "[1].filter:", "position 3" },
        { SECTION_AUTOSUBSCRIBE, "[{'filter':'$share/g/a','noLocal':true}]",
          "[0].noLocal:", "shared" },
        { SECTION_LIMITS, "[{'filter':'a/b+','messagesPerSecond':1}]",
          "[0].filter:", "position 4" },
        { SECTION_LIMITS, "[{'filter':'a','messagesPerSecond':0}]",
          "[0].messagesPerSecond:", "0.001" },
        { SECTION_LIMITS, "[7]", "[0]:", "object" },
        { SECTION_BRIDGES, BRIDGE("host:70000", ""), "[0].address:", "position 6" },
        { SECTION_BRIDGES, BRIDGE("ho st", ""), "[0].address:", "position 3" },
        { SECTION_BRIDGES, BRIDGE("[::1", ""), "[0].address:", "position 2" },
        { SECTION_BRIDGES, BRIDGE("mqtt://host", ""), "[0].address:", "scheme" },
        { SECTION_BRIDGES, BRIDGE("h", ",'ca':'/etc/ca.pem'"), "[0].ca:", "PEM" },
        { SECTION_BRIDGES,
          BRIDGE("h", ",'rules':[{'filter':'#','direction':'in','localPrefix':'a'}]"),
          "[0].rules[0].localPrefix:", "position 2" },
        { SECTION_BRIDGES, "[{'name':'b','address':'h'},{'name':'b','address':'i'}]",
          "[1].name:", "twice" },
        { SECTION_BANS, "[{'id':'1','kind':'address','value':'10.0.0.0/33'}]",
          "[0].value:", "range" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct fault fault;
        assert_null(read_text(cases[i].section, cases[i].text, &fault));
        if (!bytes_starts_with(bytes_str(fault.message), bytes_str(cases[i].field)) ||
            !strstr(fault.message, cases[i].detail))
            fail_msg("%s gave: %s", cases[i].text, fault.message);
    }
}

static void a_bridge_address_gives_host_and_port(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        const char *host;
        int port;
    } cases[] = {
        { BRIDGE("peer.example", ""), "peer.example", 1883 },
        { BRIDGE("peer.example", ",'tls':true"), "peer.example", 8883 },
        { BRIDGE("192.0.2.1:1", ",'tls':true"), "192.0.2.1", 1 },
        { BRIDGE("2001:db8::1", ""), "2001:db8::1", 1883 },
        { BRIDGE("[2001:db8::1]:65535", ""), "2001:db8::1", 65535 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct fault fault;
        const struct bridge_configs *bridges = read_text(SECTION_BRIDGES, cases[i].text, &fault);
        assert_non_null(bridges);
        assert_string_equal(bridges->items[0].host, cases[i].host);
        assert_int_equal(bridges->items[0].port, cases[i].port);
        model_unref(bridges);
    }
}

static void every_section_reads_back_what_it_writes(void **state)
{
    (void)state;
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        struct fault fault;
        const void *first =
            section == SECTION_LIMITS
                ? read_text(section, "[{'filter':'a','messagesPerSecond':0.016666}]", &fault)
                : section_read(section, NULL, "", &fault);
        struct json_object *stored = section_write_stored(section, first);
        const void *second = read_text(section, (const char *)jsonx_print(stored).ptr, &fault);
        assert_true(section_equal(section, first, second));

        struct json_object *shown = section_write(section, first);
        const void *third = read_text(section, (const char *)jsonx_print(shown).ptr, &fault);
        assert_true(schema_same_output(shown, section_write(section, third)));
        json_object_put(stored);
        model_unref(third);
        model_unref(second);
        model_unref(first);
    }
}

#define BAN(id, kind, value, rest) "{'id':'" id "','kind':'" kind "','value':'" value "'" rest "}"
#define OLD_BANS BAN("1", "clientId", "x", "") "," BAN("2", "address", "10.1.0.0/16", "")

static void bans_match_their_own_kind_until_they_end(void **state)
{
    (void)state;
    struct fault fault;
    const struct bans *before =
        read_text(SECTION_BANS, "[" BAN("0", "username", "gone", "") "," OLD_BANS "]", &fault);
    const struct bans *bans = read_text(
        SECTION_BANS,
        "[" OLD_BANS "," BAN("3", "username", "u", ",'until':'1970-01-01T00:00:10Z'") "]", &fault);
    struct address inside;
    struct address outside;
    assert_true(address_parse_ip(&inside, "10.1.2.3") && address_parse_ip(&outside, "10.2.0.0"));
    assert_string_equal(bans_match(bans, BYTES("x"), BYTES(""), &outside, 0)->id, "1");
    assert_string_equal(bans_match(bans, BYTES(""), BYTES(""), &inside, 0)->id, "2");
    assert_string_equal(bans_match(bans, BYTES(""), BYTES("u"), &outside, 9999)->id, "3");
    assert_null(bans_match(bans, BYTES(""), BYTES("u"), &outside, 10000));
    assert_null(bans_match(bans, BYTES("u"), BYTES("x"), &outside, 0));

    struct bans added = bans_added(bans, before);
    assert_int_equal(added.count, 1);
    assert_string_equal(added.items[0].id, "3");
    model_unref(bans);
    model_unref(before);
}

static void times_at_either_end_keep_their_meaning_and_read_back(void **state)
{
    (void)state;
    struct fault fault;
    const struct bans *bans = read_text(
        SECTION_BANS,
        "[" BAN("1", "username", "u",
                ",'until':'1970-01-01T00:00:00Z','createdAt':'9999-12-31T23:59:59-23:00'") "]",
        &fault);
    assert_false(ban_in_force(&bans->items[0], 1000));
    struct json_object *json = section_write(SECTION_BANS, bans);
    const void *again = section_read(SECTION_BANS, json, "", &fault);
    assert_non_null(again);
    model_unref(again);
    json_object_put(json);
    model_unref(bans);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_names_the_field_and_the_position),
        cmocka_unit_test(a_bridge_address_gives_host_and_port),
        cmocka_unit_test(every_section_reads_back_what_it_writes),
        cmocka_unit_test(bans_match_their_own_kind_until_they_end),
        cmocka_unit_test(times_at_either_end_keep_their_meaning_and_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

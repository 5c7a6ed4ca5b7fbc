#include "brokerd/auth/source/grants.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/access/acl_json.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

/* json-c itself, which is not strict, takes single quotes. */
static struct json_object *parse(const char *text)
{
    struct json_object *value = json_tokener_parse(text);
    assert_non_null(value);
    return value;
}

static void emqx_rules_become_ours(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "{}", "[]" },
        { "{'acl':{'pub':['a/${username}'],'sub':['%c/x%c'],'all':['eq $u/#']}}",
          "[{'filter':'a/$u','access':'write','allow':true},"
          "{'filter':'$c/x%c','access':'read','allow':true},"
          "{'filter':'$u/#','access':'readwrite','allow':true,'exact':true}]" },
        { "{'acl':[{'permission':'DENY','action':'pubsub','topics':['${$}u','$SYS/#']}]}",
          "[{'filter':'$$u','access':'readwrite','allow':false},"
          "{'filter':'$SYS/#','access':'readwrite','allow':false}]" },
        { "{'acl':[{'permission':'allow','action':'pub','topic':'a','qos':'0, 2','retain':'1'},"
          "{'permission':'allow','action':'sub','topic':'b','qos':[1],'retain':'all'},"
          "{'filter':'$u','access':'read','allow':false}]}",
          "[{'filter':'a','access':'write','allow':true,'qos':[0,2],'retain':true},"
          "{'filter':'b','access':'read','allow':true,'qos':[1]},"
          "{'filter':'$u','access':'read','allow':false}]" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct fault fault;
        struct acl *acl = NULL;
        struct json_object *given = parse(cases[i][0]);
        struct json_object *expected = parse(cases[i][1]);
        assert_true(bk_grants_read(given, &acl, &fault));
        struct json_object *got = acl_to_json(acl);
        if (!json_object_equal(got, expected))
            fail_msg("got %s", json_object_get_string(got));
        json_object_put(got);
        json_object_put(expected);
        json_object_put(given);
        acl_unref(acl);
    }
}

static void one_unreadable_rule_fails_them_all(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "'#'", "acl: " },
        { "['#']", "acl[0]: " },
        { "{'pub':'#'}", "acl.pub: " },
        { "{'deny':['#']}", "acl.deny: " },
        { "[{'action':'all','topic':'#'}]", "acl[0].permission: " },
        { "[{'permission':'deny','action':'both','topic':'#'}]", "acl[0].action: " },
        { "[{'permission':'deny','action':'all'}]", "acl[0].topic: " },
        { "[{'permission':'deny','action':'all','topic':'a/#/b'}]", "acl[0].topic: " },
        { "[{'permission':'deny','action':'all','topic':'a\\u0000'}]", "acl[0].topic: " },
        { "[{'permission':'deny','action':'all','topic':'${peerhost}'}]", "acl[0].topic: " },
        { "[{'permission':'deny','action':'all','topics':[1]}]", "acl[0].topics: " },
        { "[{'permission':'deny','action':'all','topic':'a','qos':12}]", "acl[0].qos: " },
        { "[{'permission':'deny','action':'all','topic':'a','qos':[]}]", "acl[0].qos: " },
        { "[{'permission':'deny','action':'all','topic':'a','retain':2}]", "acl[0].retain: " },
        { "[{'filter':'a','access':'read'}]", "acl[0].allow: " },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct fault fault;
        struct acl *acl = NULL;
        struct json_object *given = json_object_new_object();
        jsonx_set(given, "acl", parse(cases[i][0]));
        assert_false(bk_grants_read(given, &acl, &fault));
        if (strncmp(fault.message, cases[i][1], strlen(cases[i][1])) != 0)
            fail_msg("%s: %s", cases[i][0], fault.message);
        json_object_put(given);
    }
}

static void only_a_clear_yes_makes_a_superuser(void **state)
{
    (void)state;
    struct json_object *flags =
        parse("[[true,'true',1,'1',20],[false,'false',0,'0','',-1,0.5,'yes',[1],null]]");
    for (size_t side = 0; side < 2; side++) {
        struct json_object *list = json_object_array_get_idx(flags, side);
        for (size_t i = 0; i < json_object_array_length(list); i++)
            assert_int_equal(bk_grants_is_superuser(json_object_array_get_idx(list, i)), side == 0);
    }
    json_object_put(flags);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(emqx_rules_become_ours),
        cmocka_unit_test(one_unreadable_rule_fails_them_all),
        cmocka_unit_test(only_a_clear_yes_makes_a_superuser),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

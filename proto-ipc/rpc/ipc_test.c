/* The client and the server, joined by a real socket. The loop runs on the test's thread. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"
#include "common/text/jsonx.h"
#include "proto-ipc/rpc/client.h"
#include "proto-ipc/rpc/message.h"
#include "proto-ipc/rpc/server.h"

enum { PATIENCE_MS = 30000 };

struct fixture {
    uv_loop_t loop;
    char *directory;
    char *path;
    struct ipc_server *server;
    struct ipc_client *client;
    struct ipc_call *held;
    int requests;
};

/* A call on a thread of its own. */
struct caller {
    struct ipc_client *client;
    const char *command;
    struct json_object *args;
    int timeout_ms;
    uv_thread_t thread;
    enum ipc_outcome outcome;
    struct json_object *result;
    struct fault fault;
};

static void requested(void *context, const char *command, struct json_object *args,
                      struct ipc_call *call)
{
    struct fixture *f = context;
    struct fault fault;
    fault_format(&fault, FAULT_DUPLICATE, "it exists");
    f->requests++;
    if (strcmp(command, "hold") == 0)
        f->held = call;
    else if (strcmp(command, "fail") == 0)
        ipc_call_fail(call, &fault);
    else
        ipc_call_reply(call, jsonx_copy(args));
}

static void serve(struct fixture *f)
{
    struct fault fault;
    f->server = ipc_server_open(&f->loop, f->path, requested, f, &fault);
    assert_non_null(f->server);
}

static int set_up(void **state)
{
    struct fixture *f = *state = mem_zalloc(sizeof *f);
    uv_loop_init(&f->loop);
    uv_fs_t request;
    assert_int_equal(uv_fs_mkdtemp(NULL, &request, "/tmp/elx-ipc-XXXXXX", NULL), 0);
    f->directory = mem_strdup(request.path);
    uv_fs_req_cleanup(&request);
    f->path = mem_printf("%s/broker.ipc", f->directory);
    struct fault fault;
    f->client = ipc_client_open(f->path, &fault);
    serve(f);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    ipc_client_close(f->client);
    ipc_server_close(f->server);
    uv_run(&f->loop, UV_RUN_DEFAULT);
    int status = uv_loop_close(&f->loop);
    uv_fs_t request;
    uv_fs_rmdir(NULL, &request, f->directory, NULL);
    uv_fs_req_cleanup(&request);
    free(f->path);
    free(f->directory);
    free(f);
    return status;
}

static void run_call(void *context)
{
    struct caller *c = context;
    c->outcome =
        ipc_client_call(c->client, c->command, c->args, c->timeout_ms ? c->timeout_ms : PATIENCE_MS,
                        &c->result, &c->fault);
}

/* Returns once the server has had the request. */
static void start_call(struct fixture *f, struct caller *c)
{
    int before = f->requests;
    c->client = f->client;
    assert_int_equal(uv_thread_create(&c->thread, run_call, c), 0);
    while (f->requests == before)
        uv_run(&f->loop, UV_RUN_ONCE);
}

static void expect_result(struct caller *c, const char *text)
{
    uv_thread_join(&c->thread);
    assert_int_equal(c->outcome, IPC_ANSWERED);
    assert_string_equal((const char *)jsonx_print(c->result).ptr, text);
    json_object_put(c->result);
}

static void a_later_call_is_answered_while_an_earlier_one_waits(void **state)
{
    struct fixture *f = *state;
    struct caller slow = { .command = "hold" };
    struct caller quick = { .command = "echo", .args = json_tokener_parse("{\"n\":2}") };
    start_call(f, &slow);
    start_call(f, &quick);
    expect_result(&quick, "{\"n\":2}");
    ipc_call_reply(f->held, json_tokener_parse("{\"n\":1}"));
    expect_result(&slow, "{\"n\":1}");
}

static void an_error_keeps_its_code_and_message(void **state)
{
    struct caller c = { .command = "fail" };
    start_call(*state, &c);
    uv_thread_join(&c.thread);
    assert_int_equal(c.outcome, IPC_REFUSED);
    assert_int_equal(c.fault.code, FAULT_DUPLICATE);
    assert_string_equal(c.fault.message, "it exists");
}

static void a_request_is_not_repeated_to_the_next_server(void **state)
{
    struct fixture *f = *state;
    struct caller lost = { .command = "hold" };
    start_call(f, &lost);
    ipc_server_close(f->server);
    ipc_call_reply(f->held, NULL);
    uv_thread_join(&lost.thread);
    assert_int_equal(lost.outcome, IPC_UNANSWERED);
    assert_int_equal(lost.fault.code, FAULT_UNAVAILABLE);

    serve(f);
    struct caller next = { .command = "echo" };
    start_call(f, &next);
    expect_result(&next, "{}");
    assert_int_equal(f->requests, 2);
}

static void an_answer_that_comes_too_late_reaches_no_other_call(void **state)
{
    struct fixture *f = *state;
    struct caller first = { .command = "echo" };
    start_call(f, &first);
    expect_result(&first, "{}");

    struct caller late = { .command = "hold", .timeout_ms = 500 };
    start_call(f, &late);
    uv_thread_join(&late.thread);
    assert_int_equal(late.outcome, IPC_UNANSWERED);
    ipc_call_reply(f->held, json_tokener_parse("{\"late\":true}"));
    struct caller next = { .command = "echo" };
    start_call(f, &next);
    expect_result(&next, "{}");
}

static void the_socket_is_for_its_owner_only(void **state)
{
    struct fixture *f = *state;
    uv_fs_t request;
    assert_int_equal(uv_fs_stat(NULL, &request, f->path, NULL), 0);
    assert_int_equal(request.statbuf.st_mode & 0777, 0600);
    uv_fs_req_cleanup(&request);
}

static void a_request_past_the_limit_is_not_sent(void **state)
{
    struct fixture *f = *state;
    char *text = mem_alloc(IPC_MAX_MESSAGE_BYTES);
    memset(text, 'x', IPC_MAX_MESSAGE_BYTES);
    struct caller c = { .client = f->client, .command = "echo", .args = json_object_new_object() };
    jsonx_set(c.args, "text", json_object_new_string_len(text, IPC_MAX_MESSAGE_BYTES));
    free(text);
    run_call(&c);
    assert_int_equal(c.outcome, IPC_REFUSED);
    assert_int_equal(c.fault.code, FAULT_TOO_LARGE);
}

static void bad_envelopes_are_refused_by_name(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "{\"version\":2,\"command\":\"hello\"}", "IPC version 2" },
        { "{\"command\":\"hello\"}", "version:" },
        { "{\"version\":1}", "command:" },
        { "{\"version\":1,\"command\":\"hello\",\"args\":[]}", "args:" },
        { "[]", "message:" },
        { "{", "line 1" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *command = NULL;
        struct json_object *args = NULL;
        struct fault fault;
        assert_null(ipc_request_read(bytes_str(cases[i][0]), &command, &args, &fault));
        assert_non_null(strstr(fault.message, cases[i][1]));
    }
}

#define LINKED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LINKED(a_later_call_is_answered_while_an_earlier_one_waits),
        LINKED(an_error_keeps_its_code_and_message),
        LINKED(a_request_is_not_repeated_to_the_next_server),
        LINKED(an_answer_that_comes_too_late_reaches_no_other_call),
        LINKED(the_socket_is_for_its_owner_only),
        LINKED(a_request_past_the_limit_is_not_sent),
        cmocka_unit_test(bad_envelopes_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

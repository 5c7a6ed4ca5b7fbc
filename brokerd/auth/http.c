/* Logins decided by a web service. */
#include "brokerd/auth/source/grants.h"
#include "brokerd/auth/source/web.h"
#include "common/access/password.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/text/jsonx.h"

#define PROBE_NAME "elxmqttbroker-test"

static bool post(struct bk_web *web, const struct bk_question *question,
                 const struct bk_login *login, struct bk_web_reply *reply,
                 struct bk_verdict *verdict)
{
    char peer[ADDRESS_TEXT_MAX];
    struct json_object *body = json_object_new_object();
    jsonx_set_bytes(body, "username", login->username);
    jsonx_set_bytes(body, "password", login->password);
    jsonx_set_bytes(body, "clientid", login->client_id);
    jsonx_set_text(body, "peerhost", address_format_ip(&login->peer, peer));
    bool answered =
        bk_web_request(web, question, (const char *)jsonx_print(body).ptr, reply, verdict);
    json_object_put(body);
    return answered;
}

static bool read_decision(struct json_object *reply, struct bk_verdict *verdict)
{
    struct fault fault;
    if (!json_object_is_type(reply, json_type_object))
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "the reply is not a JSON object");
    struct bytes result = jsonx_bytes(jsonx_get(reply, "result"));
    if (bytes_equal(result, BYTES("ignore")))
        return bk_verdict_pass_on(verdict, REASON_SOURCE_DENIED);
    if (bytes_equal(result, BYTES("deny")))
        return bk_verdict_refuse(verdict, REASON_SOURCE_DENIED);
    if (!bytes_equal(result, BYTES("allow")))
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY,
                                  "result: must be allow or deny");
    struct acl *acl = NULL;
    bool valid = bk_grants_read(reply, &acl, &fault);
    bk_verdict_grant(verdict, acl);
    if (!valid || !bk_grants_read_time(reply, "expire_at", &verdict->expires_utc_ms, &fault))
        return bk_verdict_explain(verdict, REASON_SOURCE_BAD_REPLY, "%s", fault.message);
    return !verdict->expires_utc_ms || verdict->expires_utc_ms > clock_utc_ms() ||
           bk_verdict_explain(verdict, REASON_TOKEN_EXPIRED, "expire_at has passed");
}

static bool read_reply(const struct bk_web_reply *reply, struct bk_verdict *verdict)
{
    long status = reply->status;
    if (status == BK_HTTP_NO_CONTENT || (status == BK_HTTP_OK && !reply->body.len))
        return true;
    if (status == BK_HTTP_UNAUTHORIZED || status == BK_HTTP_FORBIDDEN)
        return bk_verdict_explain(verdict, REASON_SOURCE_DENIED, "the service answered HTTP %ld",
                                  status);
    if (status != BK_HTTP_OK)
        return bk_web_unexpected(reply, verdict);
    struct fault fault;
    struct json_object *decision = jsonx_parse(buf_bytes(&reply->body), &fault);
    bool admits = read_decision(decision, verdict);
    json_object_put(decision);
    return admits;
}

/* The service works if it answers a made-up login, even by rejecting the request. */
static bool probe(struct bk_web *web, const struct bk_question *question,
                  struct bk_web_reply *reply, struct bk_verdict *verdict)
{
    char password[PASSWORD_SECRET_SIZE];
    password_new_token(password);
    struct bk_login login = { .client_id = BYTES(PROBE_NAME),
                              .username = BYTES(PROBE_NAME),
                              .password = bytes_str(password) };
    address_parse_ip(&login.peer, "127.0.0.1");

    if (!post(web, question, &login, reply, verdict))
        return false;
    if (reply->status != BK_HTTP_BAD_REQUEST && reply->status != BK_HTTP_UNPROCESSABLE)
        read_reply(reply, verdict);
    if (bk_refusal_is_failure(verdict->refusal))
        return false;
    bk_verdict_deinit(verdict);
    if (reply->status == BK_HTTP_UNAUTHORIZED || reply->status == BK_HTTP_FORBIDDEN)
        verdict->detail = mem_printf("the service answered HTTP %ld, as it may also do if the URL "
                                     "or the headers are wrong; test a real login",
                                     reply->status);
    return true;
}

static bool log_in(struct bk_web *web, const struct bk_question *question,
                   struct bk_web_reply *reply, struct bk_verdict *verdict)
{
    const struct bk_login *login = &question->login;
    /* JSON could carry it only by changing it, and then other passwords would pass for it. */
    if (!bytes_is_text(login->password))
        return bk_verdict_refuse(verdict, REASON_WRONG_PASSWORD);
    verdict->name = bytes_dup(login->username);
    return post(web, question, login, reply, verdict) && read_reply(reply, verdict);
}

static bool ask(const struct bk_question *question, void **kept, struct bk_verdict *verdict)
{
    if (!*kept)
        *kept = bk_web_open(&question->config->http, question->config->timeout_ms, verdict);
    if (!*kept)
        return false;
    struct bk_web_reply reply = { 0 };
    bool admits = question->is_probe ? probe(*kept, question, &reply, verdict)
                                     : log_in(*kept, question, &reply, verdict);
    buf_deinit(&reply.body);
    return admits;
}

const struct bk_source_type bk_http_source = {
    .source = BK_SOURCE_HTTP,
    .workers = 32,
    .queue_per_worker = 128,
    .ask = ask,
    .close_connection = bk_web_close,
};

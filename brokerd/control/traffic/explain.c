#include "brokerd/control/traffic/explain.h"

#include "brokerd/app/broker.h"
#include "brokerd/control/config/state.h"
#include "brokerd/control/request/message_json.h"
#include "brokerd/core/configure.h"
#include "brokerd/core/groups.h"
#include "brokerd/core/sessions.h"
#include "brokerd/core/trace.h"
#include "brokerd/rules/rules.h"
#include "common/access/acl_json.h"
#include "common/access/rights_json.h"
#include "common/access/subject.h"
#include "common/mqtt/mqtt.h"
#include "proto-ipc/model/access/ban.h"
#include "proto-ipc/model/access/user.h"
#include "proto-ipc/model/section.h"

enum { MAX_RECEIVERS = 100 };

enum action { ACTION_PUBLISH, ACTION_SUBSCRIBE };

struct question {
    struct bk_core *core;
    int action;
    struct bytes topic;
    uint8_t qos;
    bool retain;

    struct acl_subject who;
    enum bk_source source;
    const char *own_list;            /* what the answer calls who.own */
    enum reason login_refusal;       /* why that client would not get as far */
    const struct bk_session *sender; /* or NULL */
    const char *identified_by;
    struct address given_peer;
    const struct address *peer; /* NULL if it is not known */

    const struct broker_settings *settings;
    const struct broker_settings *trial_settings;
    struct bk_rules *rules;
    struct bk_rules *trial_rules;
    struct rights *trial_rights;
};

/* Who is asking */

static void ask_as_session(struct question *q, const struct bk_session *session)
{
    struct bk_session_view view = bk_core_session_view(q->core, session);
    enum bk_source source = view.source;
    q->source = source;
    q->who.own = view.acl;
    q->who.rights = view.rights;
    q->who.username = bk_core_session_names(session).username;
    q->own_list = source == BK_SOURCE_ANONYMOUS ? "anonymousAcl"
                  : source == BK_SOURCE_BUILTIN ? "user"
                                                : "source";
}

static bool admits_anonymous(const struct question *q)
{
    return q->peer ? broker_settings_admit_anonymous(q->settings, q->peer)
                   : q->settings->allow_anonymous;
}

static void ask_as_anonymous(struct question *q)
{
    q->who.own = q->settings->anonymous_acl;
    q->own_list = "anonymousAcl";
    if (!admits_anonymous(q))
        q->login_refusal = REASON_ANONYMOUS_NOT_ALLOWED;
}

/* Rules from outside are known only by the sessions that they came with. */
static const struct bk_session *outside_session(const struct question *q)
{
    for (enum bk_source source = BK_SOURCE_SQL; source <= BK_SOURCE_CERTIFICATE; source++) {
        struct bk_identity identity = { .source = source, .name = q->who.username };
        const struct bk_session *session = bk_core_session_of_owner(q->core, &identity, q->sender);
        if (session && bk_trace_source_active(q->core, source))
            return session;
    }
    return NULL;
}

static bool has_outside_source(const struct question *q)
{
    return bk_trace_source_active(q->core, BK_SOURCE_SQL) ||
           bk_trace_source_active(q->core, BK_SOURCE_JWT) ||
           bk_trace_source_active(q->core, BK_SOURCE_HTTP);
}

static bool takes_unknown_as_anonymous(const struct question *q)
{
    return admits_anonymous(q) && q->settings->unknown_users == UNKNOWN_USERS_ANONYMOUS;
}

static bool ask_as_user(struct question *q, const struct user_set *users, struct fault *fault)
{
    bool builtin = bk_trace_source_active(q->core, BK_SOURCE_BUILTIN);
    const struct user *user = builtin ? user_set_find(users, q->who.username) : NULL;
    const struct bk_session *session = user ? NULL : outside_session(q);
    if (user) {
        q->source = BK_SOURCE_BUILTIN;
        q->who.own = rights_acl(user->rights);
        q->who.rights = user->rights;
        q->own_list = "user";
        q->login_refusal = user->enabled ? REASON_NONE : REASON_USER_DISABLED;
    } else if (session) {
        ask_as_session(q, session);
    } else if (!has_outside_source(q) && takes_unknown_as_anonymous(q)) {
        q->who.username = BYTES("");
        ask_as_anonymous(q);
    } else if (!has_outside_source(q)) {
        q->login_refusal = REASON_UNKNOWN_USER;
    } else {
        return fault_set(fault, FAULT_NOT_FOUND,
                         "username: its rules come from the authentication source when it logs "
                         "in, and it has no session; give acl to try some");
    }
    return true;
}

/* Without a name, the question is about whoever has the session of that client id. Returns whether
 * its rules came with its login; those of users and anonymous clients are looked up afresh. */
static bool take_over_session(struct question *q)
{
    struct bk_session_names names = bk_core_session_names(q->sender);
    enum bk_source source = bk_core_session_view(q->core, q->sender).source;
    q->identified_by = "session";
    q->who.username = names.username;
    q->peer = q->peer ? q->peer : names.peer;
    return source != BK_SOURCE_BUILTIN && source != BK_SOURCE_ANONYMOUS;
}

/* Follows is_reserved() in the core. */
static bool id_is_another_users(const struct question *q)
{
    return q->sender && !bytes_equal(bk_core_session_names(q->sender).username, q->who.username) &&
           bk_trace_source_active(q->core, bk_core_session_view(q->core, q->sender).source) &&
           bk_trace_id_kept(q->core, q->sender, q->source, &q->who);
}

/* A client that is connected stays so, whatever has become of the patterns. */
static enum reason client_id_refusal(const struct question *q)
{
    struct bk_session_names holder = { 0 };
    if (q->sender)
        holder = bk_core_session_names(q->sender);
    if (!q->who.client_id.len || (holder.peer && bytes_equal(holder.username, q->who.username)))
        return REASON_NONE;
    enum reason refusal = bk_trace_client_id(q->core, q->source, &q->who);
    return !refusal && id_is_another_users(q) ? REASON_SESSION_OWNED : refusal;
}

/* What args gives is laid over the client's rights, as a change of its user would be. */
static bool try_rights(struct question *q, struct json_object *args, struct fault *fault)
{
    struct rights_parts parts;
    rights_take_apart(q->who.rights, &parts);
    q->trial_rights = rights_new(&parts);
    if (!rights_read(args, &q->trial_rights, fault))
        return false;
    q->who.rights = q->trial_rights;
    if (jsonx_get(args, "acl")) {
        q->who.own = rights_acl(q->trial_rights);
        q->own_list = "user";
    }
    q->login_refusal = REASON_NONE;
    return true;
}

static bool identify(struct question *q, const struct bk_state *state, struct json_object *args,
                     struct fault *fault)
{
    bool named = jsonx_get(args, "username");
    bool is_trial = jsonx_get(args, "acl") || jsonx_get(args, "groups") ||
                    jsonx_get(args, "attributes") || jsonx_get(args, "clientIds");
    q->who.groups = bk_core_groups(q->core);
    q->who.shared = q->settings->shared_acl;
    q->sender = bk_core_find_session(q->core, q->who.client_id);
    q->identified_by = named ? "username" : "nothing";
    bool has_own_rules = !named && q->sender && take_over_session(q);
    struct bytes claimed = q->who.username;
    if (has_own_rules)
        ask_as_session(q, q->sender);
    else if (claimed.len == 0)
        ask_as_anonymous(q);
    else if (!ask_as_user(q, bk_state_users(state), fault) && !is_trial)
        return false;

    /* A user that is only being tried need not exist. */
    if (is_trial && claimed.len && q->source == BK_SOURCE_ANONYMOUS) {
        q->source = BK_SOURCE_BUILTIN;
        q->who.username = claimed;
        q->who.own = NULL;
    }
    if (is_trial && !try_rights(q, args, fault))
        return false;
    if (bans_match(bk_state_bans(state), q->who.client_id, claimed, q->peer,
                   bk_core_utc_ms(q->core)))
        q->login_refusal = REASON_BANNED;
    else if (!q->login_refusal)
        q->login_refusal = client_id_refusal(q);
    return true;
}

/* The question */

static bool read_trial_rewrite(struct question *q, struct json_object *given, struct fault *fault)
{
    const struct rewrite_rules *rewrite = section_read(SECTION_REWRITE, given, "rewrite", fault);
    if (!rewrite)
        return false;
    q->rules = q->trial_rules =
        bk_rules_new(rewrite, NULL, bk_rules_limits(bk_core_rules(q->core)));
    model_unref(rewrite);
    return true;
}

static bool read_trial_settings(struct question *q, struct json_object *given, struct fault *fault)
{
    static const char *const keys[] = {
        "sharedAcl", "anonymousAcl", "allowAnonymous", "anonymousFrom", "unknownUsers", NULL,
    };
    if (!jsonx_check_keys(given, keys, fault))
        return fault_within(fault, "broker.");
    struct json_object *merged = section_write(SECTION_BROKER, q->settings);
    jsonx_merge(merged, given);
    q->settings = q->trial_settings = section_read(SECTION_BROKER, merged, "broker", fault);
    json_object_put(merged);
    return q->settings != NULL;
}

static bool read_peer(struct question *q, struct json_object *args, struct fault *fault)
{
    const char *text = NULL;
    if (!jsonx_read_text(args, "address", &text, fault))
        return false;
    q->peer = text ? &q->given_peer : NULL;
    return !text || address_parse_ip(&q->given_peer, text) ||
           fault_set(fault, FAULT_INVALID_INPUT, "address: must be an IP address");
}

static bool read_name(struct json_object *args, const char *key, struct bytes *out,
                      struct fault *fault)
{
    const char *text = "";
    bool valid = jsonx_read_text(args, key, &text, fault);
    *out = bytes_str(text);
    return valid;
}

static bool read_question(struct question *q, const struct bk_state *state,
                          struct json_object *args, struct fault *fault)
{
    static const char *const keys[] = {
        "username", "clientId",   "action",    "topic",   "qos",    "retain",  "acl",
        "groups",   "attributes", "clientIds", "rewrite", "broker", "address", NULL,
    };
    static const char *const actions[] = { "publish", "subscribe", NULL };
    uint64_t qos = 0;
    struct json_object *rewrite = NULL;
    struct json_object *settings = NULL;
    if (!jsonx_check_keys(args, keys, fault) || !jsonx_require(args, "action", fault) ||
        !jsonx_read_enum(args, "action", actions, &q->action, fault) ||
        !jsonx_require(args, "topic", fault) ||
        !(q->action == ACTION_PUBLISH ? bk_read_topic : bk_read_filter)(args, "topic", &q->topic,
                                                                        fault) ||
        !read_name(args, "username", &q->who.username, fault) ||
        !read_name(args, "clientId", &q->who.client_id, fault) ||
        !jsonx_read_uint(args, "qos", 0, 2, &qos, fault) ||
        !jsonx_read_bool(args, "retain", &q->retain, fault) || !read_peer(q, args, fault) ||
        !jsonx_read_object(args, "broker", &settings, fault) ||
        !jsonx_read_array(args, "rewrite", &rewrite, fault))
        return false;
    q->qos = (uint8_t)qos;
    return (!rewrite || read_trial_rewrite(q, rewrite, fault)) &&
           (!settings || read_trial_settings(q, settings, fault)) &&
           identify(q, state, args, fault);
}

/* Who would get it */

static void add_receiver(void *items, const struct bk_trace_receiver *receiver)
{
    static const char *const fates[] = { [BK_FATE_SENT] = "sent",
                                         [BK_FATE_QUEUED] = "queued",
                                         [BK_FATE_DROPPED] = "dropped",
                                         [BK_FATE_WITHHELD] = "withheld" };
    struct json_object *item = json_object_new_object();
    struct buf name = { 0 };
    if (receiver->label)
        buf_printf(&name, "%s:", receiver->label);
    buf_append(&name, receiver->name);
    jsonx_set_bytes(item, "clientId", buf_bytes(&name));
    jsonx_set_bytes(item, "filter", receiver->filter);
    jsonx_set_int(item, "qos", receiver->qos);
    jsonx_set_bool(item, "connected", receiver->online);
    jsonx_set_bool(item, "allowed", receiver->outcome.fate != BK_FATE_WITHHELD);
    jsonx_set_text(item, "outcome", fates[receiver->outcome.fate]);
    jsonx_set_text(item, "reason", reason_name(receiver->outcome.reason));
    json_object_array_add(items, item);
    buf_deinit(&name);
}

static struct bk_content content_of(const struct question *q, struct bytes topic)
{
    return (struct bk_content){ .topic = topic, .qos = q->qos, .retain = q->retain };
}

/* The answer */

struct finding {
    enum reason refusal;
    struct bytes topic;
    struct acl_verdict verdict;
    size_t rewrite_rule;
    size_t limit_rule;
    bool partial;
};

static struct finding judge_publish(const struct question *q, struct buf *rewritten)
{
    struct bk_content content = content_of(q, q->topic);
    struct bk_publish_check check =
        bk_trace_publish(q->core, q->rules, &q->who, &content, rewritten);
    return (struct finding){ check.refusal,      check.topic,      check.verdict,
                             check.rewrite_rule, check.limit_rule, false };
}

static struct finding judge_subscription(const struct question *q, struct buf *rewritten)
{
    struct bk_subscribe_check check =
        bk_trace_subscribe(q->core, q->rules, &q->who, q->topic, q->qos, rewritten);
    struct finding found = { .refusal = check.refusal,
                             .topic = check.text,
                             .rewrite_rule = check.rewrite_rule,
                             .limit_rule = SIZE_MAX,
                             .partial = !check.refusal && check.reach == ACL_REACH_PART };
    if (check.refusal && check.refusal != REASON_SUBSCRIBE_DENIED)
        return found;
    found.verdict = acl_reach_verdict(&q->who, check.filter, q->qos);
    if (check.refusal && found.verdict.allowed)
        found.verdict = acl_join(&q->who, check.text, q->qos);
    return found;
}

/* Stops at list, or else at the end. Of two equal lists, only the first can have decided. */
static struct subject_walk walk_to(const struct acl_subject *who, const struct acl *list)
{
    struct subject_walk walk = { .subject = who };
    while (subject_walk_next(&walk) && !(list && walk.list == list))
        continue;
    return walk;
}

static void add_verdict(const struct question *q, struct acl_verdict verdict,
                        struct json_object *result)
{
    struct subject_walk walk = walk_to(&q->who, verdict.list);
    if (walk.missing_group.ptr)
        jsonx_set_bytes(result, "missingGroup", walk.missing_group);
    struct json_object *rule = jsonx_set(
        result, "rule", verdict.list ? acl_rule_to_json(verdict.list, verdict.index) : NULL);
    if (!rule)
        return;
    const char *list = walk.group                   ? "group"
                       : verdict.list == q->who.own ? q->own_list
                                                    : "sharedAcl";
    jsonx_set_text(rule, "list", acl_is_superuser(verdict.list) ? "superuser" : list);
    jsonx_set_int(rule, "index", (int64_t)verdict.index);
    if (walk.group)
        jsonx_set_text(rule, "group", walk.group->name);
}

/* list is one of the models of rules.h. */
static struct json_object *rule_to_json(const struct schema *schema, const void *list, size_t index)
{
    if (index == SIZE_MAX)
        return NULL;
    const char *items = ((const struct schema_list *)list)->items;
    struct json_object *object = json_object_new_object();
    jsonx_set_int(object, "index", (int64_t)index);
    jsonx_set(object, "rule", schema_write(schema, items + index * schema->size));
    return object;
}

static struct json_object *answer(const struct question *q)
{
    struct buf rewritten = { 0 };
    struct finding found = q->action == ACTION_PUBLISH ? judge_publish(q, &rewritten)
                                                       : judge_subscription(q, &rewritten);
    enum reason refusal = q->login_refusal ? q->login_refusal : found.refusal;
    struct json_object *result = json_object_new_object();
    jsonx_set_bytes(result, "topic", found.topic.len ? found.topic : q->topic);
    jsonx_set_bytes(result, "username", q->who.username);
    jsonx_set_text(result, "identifiedBy", q->identified_by);
    jsonx_set_bool(result, "allowed", !refusal);
    jsonx_set_text(result, "reason", reason_name(refusal));
    add_verdict(q, found.verdict, result);
    jsonx_set_bool(result, "partial", found.partial);
    jsonx_set(result, "rewrite",
              rule_to_json(&rewrite_rule_schema, bk_rules_rewrites(q->rules), found.rewrite_rule));
    jsonx_set(result, "limit",
              rule_to_json(&limit_rule_schema, bk_rules_limits(q->rules), found.limit_rule));

    struct json_object *receivers = jsonx_set(result, "receivers", json_object_new_array());
    struct bk_content content = content_of(q, found.topic);
    /* Who subscribes is worth knowing even if this sender is refused, as long as there is a topic.
     */
    bool has_topic =
        found.refusal != REASON_INVALID_DELAY && found.refusal != REASON_REWRITE_FAILED;
    size_t count = has_topic && q->action == ACTION_PUBLISH
                       ? bk_trace_receivers(q->core, q->sender, &content, MAX_RECEIVERS,
                                            add_receiver, receivers)
                             .subscribers
                       : 0;
    jsonx_set_int(result, "receiverCount", (int64_t)count);
    buf_deinit(&rewritten);
    return result;
}

struct json_object *bk_command_explain(struct bk_broker *broker, struct json_object *args,
                                       struct fault *fault)
{
    struct question q = { .core = broker->core,
                          .settings = bk_core_settings(broker->core),
                          .rules = bk_core_rules(broker->core) };
    struct json_object *result = read_question(&q, broker->state, args, fault) ? answer(&q) : NULL;
    bk_rules_free(q.trial_rules);
    model_unref(q.trial_settings);
    rights_unref(q.trial_rights);
    return result;
}

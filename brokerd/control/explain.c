/* What would become of a publish or a subscription. The answer comes from the functions that judge
 * real traffic; this file only works out who is asking, and puts their verdict into words. */
#include "brokerd/broker.h"
#include "brokerd/control/message_json.h"
#include "brokerd/control/operations.h"
#include "brokerd/control/state.h"
#include "brokerd/core/group.h"
#include "brokerd/core/publish.h"
#include "brokerd/core/route.h"
#include "brokerd/rules/rules.h"
#include "common/mqtt/mqtt.h"
#include "proto-ipc/model/ban.h"
#include "proto-ipc/model/section.h"
#include "proto-ipc/model/user.h"

enum { MAX_RECEIVERS = 100 };

enum action { ACTION_PUBLISH, ACTION_SUBSCRIBE };

struct question {
    struct bk_core *core;
    int action;
    struct bytes topic;
    uint8_t qos;
    bool retain;

    struct acl_subject who;
    const char *own_list;            /* what the answer calls who.own */
    enum reason login_refusal;       /* why that client would not get as far */
    const struct bk_session *sender; /* or NULL */

    struct bk_rules *rules;
    struct bk_rules *trial_rules;
    struct acl *trial_acl;
};

/* Who is asking */

static bool source_active(const struct bk_core *core, enum bk_source source)
{
    return core->auth.source_active(core->auth.context, source);
}

static void ask_as_session(struct question *q, const struct bk_session *session)
{
    enum bk_source source = session->owner->source;
    q->who.own = bk_session_subject(q->core, session).own;
    q->who.username = bk_owner_name(session->owner);
    q->own_list = source == BK_SOURCE_ANONYMOUS ? "anonymousAcl"
                  : source == BK_SOURCE_BUILTIN ? "user"
                                                : "source";
}

static void ask_as_anonymous(struct question *q)
{
    q->who.own = q->core->settings.anonymous_acl;
    q->own_list = "anonymousAcl";
    if (!q->core->settings.allow_anonymous)
        q->login_refusal = REASON_ANONYMOUS_NOT_ALLOWED;
}

/* Rules from outside are known only by the sessions that they came with. */
static const struct bk_session *outside_session(const struct question *q)
{
    for (enum bk_source source = BK_SOURCE_SQL; source <= BK_SOURCE_CERTIFICATE; source++) {
        struct bk_identity identity = { .source = source, .name = q->who.username };
        const struct bk_owner *owner = bk_owner_find(q->core, &identity);
        if (!owner || !source_active(q->core, source))
            continue;
        if (q->sender && q->sender->owner == owner)
            return q->sender;
        struct list_node *node = owner->online.first ? owner->online.first : owner->offline.first;
        if (node)
            return CONTAINER_OF(node, struct bk_session, in_owner);
    }
    return NULL;
}

static bool ask_as_user(struct question *q, const struct user_set *users, struct fault *fault)
{
    bool builtin = source_active(q->core, BK_SOURCE_BUILTIN);
    const struct user *user = builtin ? user_set_find(users, q->who.username) : NULL;
    const struct bk_session *session = user ? NULL : outside_session(q);
    if (user) {
        q->who.own = user->acl;
        q->own_list = "user";
        q->login_refusal = user->enabled ? REASON_NONE : REASON_USER_DISABLED;
    } else if (session) {
        ask_as_session(q, session);
    } else if (builtin) {
        q->login_refusal = REASON_UNKNOWN_USER;
    } else {
        return fault_set(fault, FAULT_NOT_FOUND,
                         "username: its rules come from the authentication source when it logs "
                         "in, and it has no session; give acl to try some");
    }
    return true;
}

static bool identify(struct question *q, const struct bk_state *state, bool has_trial_acl,
                     struct fault *fault)
{
    q->who.shared = q->core->settings.shared_acl;
    q->sender = bk_session_find(q->core, BK_SESSION_CLIENT, q->who.client_id);
    if (q->who.username.len == 0) {
        if (q->sender)
            ask_as_session(q, q->sender);
        else
            ask_as_anonymous(q);
    } else if (!has_trial_acl && !ask_as_user(q, bk_state_users(state), fault)) {
        return false;
    }

    if (has_trial_acl) {
        q->who.own = q->trial_acl;
        q->own_list = "user";
        q->login_refusal = REASON_NONE;
    } else if (bans_match(bk_state_bans(state), q->who.client_id, q->who.username, NULL,
                          q->core->utc_ms)) {
        q->login_refusal = REASON_BANNED;
    }
    return true;
}

/* The question */

static bool read_trial_rewrite(struct question *q, struct json_object *given, struct fault *fault)
{
    const struct rewrite_rules *rewrite = section_read(SECTION_REWRITE, given, "rewrite", fault);
    if (!rewrite)
        return false;
    q->rules = q->trial_rules = bk_rules_new(rewrite, NULL, bk_rules_limits(q->core->rules));
    model_unref(rewrite);
    return true;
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
        "username", "clientId", "action", "topic", "qos", "retain", "acl", "rewrite", NULL,
    };
    static const char *const actions[] = { "publish", "subscribe", NULL };
    uint64_t qos = 0;
    struct json_object *acl = NULL;
    struct json_object *rewrite = NULL;
    if (!jsonx_check_keys(args, keys, fault) || !jsonx_require(args, "action", fault) ||
        !jsonx_read_enum(args, "action", actions, &q->action, fault) ||
        !jsonx_require(args, "topic", fault) ||
        !(q->action == ACTION_PUBLISH ? bk_read_topic : bk_read_filter)(args, "topic", &q->topic,
                                                                        fault) ||
        !read_name(args, "username", &q->who.username, fault) ||
        !read_name(args, "clientId", &q->who.client_id, fault) ||
        !jsonx_read_uint(args, "qos", 0, 2, &qos, fault) ||
        !jsonx_read_bool(args, "retain", &q->retain, fault) ||
        !jsonx_read_array(args, "acl", &acl, fault) ||
        !jsonx_read_array(args, "rewrite", &rewrite, fault))
        return false;
    q->qos = (uint8_t)qos;
    if (acl && !acl_from_json(acl, &q->trial_acl, fault))
        return fault_within(fault, "acl");
    return (!rewrite || read_trial_rewrite(q, rewrite, fault)) &&
           identify(q, state, acl != NULL, fault);
}

/* Who would get it */

struct receivers {
    struct json_object *items;
    int64_t count;
    struct buf filter;
};

static void add_receiver(struct receivers *out, const struct bk_session *session, uint8_t qos,
                         bool allowed)
{
    struct json_object *item = json_object_new_object();
    struct buf name = { 0 };
    buf_printf(&name, "%s%.*s", session->kind == BK_SESSION_BRIDGE ? "bridge:" : "",
               BYTES_ARG(bk_session_name(session)));
    jsonx_set_bytes(item, "clientId", buf_bytes(&name));
    jsonx_set_bytes(item, "filter", buf_bytes(&out->filter));
    jsonx_set_int(item, "qos", qos);
    jsonx_set_bool(item, "connected", session->client != NULL);
    jsonx_set_bool(item, "allowed", allowed);
    json_object_array_add(out->items, item);
    buf_deinit(&name);
}

static bool has_room(const struct receivers *out)
{
    return json_object_array_length(out->items) < MAX_RECEIVERS;
}

static void add_members(struct receivers *out, const struct bk_core *core,
                        const struct list *members, struct bytes topic)
{
    for (struct list_node *node = members->first; node && has_room(out); node = node->next) {
        struct bk_subscription *member = CONTAINER_OF(node, struct bk_subscription, in_place);
        out->filter.len = 0;
        bk_subscription_text(member, &out->filter);
        add_receiver(out, member->session, member->options & MQTT_OPTION_QOS,
                     bk_subscription_may_read(core, member, topic));
    }
}

/* Of a session's overlapping subscriptions, shows one that has the QoS of the delivery. */
static void add_target(struct receivers *out, struct bk_core *core, const struct bk_target *target,
                       struct bytes topic)
{
    struct bk_filters matches = bk_index_match(&core->subscriptions, topic);
    const struct bk_subscription *shown = NULL;
    for (size_t i = 0; i < matches.count; i++) {
        out->filter.len = 0;
        bk_filter_text(matches.items[i], &out->filter);
        const struct bk_subscription *sub =
            bk_subscription_find(core, target->session, buf_bytes(&out->filter));
        if (sub && (!shown || (sub->options & MQTT_OPTION_QOS) == target->granted))
            shown = sub;
    }
    if (!shown)
        return;
    out->filter.len = 0;
    bk_subscription_text(shown, &out->filter);
    add_receiver(out, target->session, shown->options & MQTT_OPTION_QOS, target->allowed);
}

static void find_receivers(struct receivers *out, const struct question *q, struct bytes topic)
{
    struct bk_content content = { .topic = topic, .qos = q->qos, .retain = q->retain };
    struct bk_plan plan = bk_route_plan(q->core, q->sender, &content);
    for (size_t i = 0; i < plan.count; i++) {
        const struct bk_session *session = plan.targets[i].session;
        if (session->kind == BK_SESSION_GROUP) {
            const struct bk_group *group = session->extra->group;
            add_members(out, q->core, &group->ready, topic);
            add_members(out, q->core, &group->resting, topic);
            out->count += group->members;
        } else {
            if (has_room(out))
                add_target(out, q->core, &plan.targets[i], topic);
            out->count++;
        }
    }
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

static struct finding judge_publish(const struct question *q)
{
    struct bk_publish_check check;
    bk_publish_check(q->core, q->rules, &q->who, q->topic, q->qos, q->retain, &check);
    return (struct finding){ check.refusal,      check.topic,      check.verdict,
                             check.rewrite_rule, check.limit_rule, false };
}

static struct finding judge_subscription(const struct question *q)
{
    struct bk_subscribe_check check =
        bk_subscription_check(q->core, q->rules, &q->who, q->topic, q->qos);
    struct finding found = { .refusal = check.refusal,
                             .topic = check.text,
                             .rewrite_rule = check.rewrite_rule,
                             .limit_rule = SIZE_MAX,
                             .partial = !check.refusal && check.reach == ACL_REACH_PART };
    if (!check.refusal || check.refusal == REASON_SUBSCRIBE_DENIED)
        found.verdict = acl_reach_verdict(&q->who, check.filter, q->qos);
    return found;
}

static struct json_object *verdict_to_json(const struct question *q, struct acl_verdict verdict)
{
    if (!verdict.list)
        return NULL;
    const char *list = verdict.list == q->who.own ? q->own_list : "sharedAcl";
    struct json_object *rule = acl_rule_to_json(verdict.list, verdict.index);
    jsonx_set_text(rule, "list", acl_is_superuser(verdict.list) ? "superuser" : list);
    jsonx_set_int(rule, "index", (int64_t)verdict.index);
    return rule;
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
    struct finding found = q->action == ACTION_PUBLISH ? judge_publish(q) : judge_subscription(q);
    enum reason refusal = q->login_refusal ? q->login_refusal : found.refusal;
    struct json_object *result = json_object_new_object();
    jsonx_set_bytes(result, "topic", found.topic.len ? found.topic : q->topic);
    jsonx_set_bool(result, "allowed", !refusal);
    jsonx_set_text(result, "reason", reason_name(refusal));
    jsonx_set(result, "rule", verdict_to_json(q, found.verdict));
    jsonx_set_bool(result, "partial", found.partial);
    jsonx_set(result, "rewrite",
              rule_to_json(&rewrite_rule_schema, bk_rules_rewrites(q->rules), found.rewrite_rule));
    jsonx_set(result, "limit",
              rule_to_json(&limit_rule_schema, bk_rules_limits(q->rules), found.limit_rule));

    struct receivers receivers = { .items = json_object_new_array() };
    if (!refusal && q->action == ACTION_PUBLISH)
        find_receivers(&receivers, q, found.topic);
    jsonx_set(result, "receivers", receivers.items);
    jsonx_set_int(result, "receiverCount", receivers.count);
    buf_deinit(&receivers.filter);
    return result;
}

struct json_object *bk_command_explain(struct bk_broker *broker, struct json_object *args,
                                       struct fault *fault)
{
    struct question q = { .core = broker->core, .rules = broker->core->rules };
    struct json_object *result = read_question(&q, broker->state, args, fault) ? answer(&q) : NULL;
    bk_rules_free(q.trial_rules);
    acl_unref(q.trial_acl);
    return result;
}

#include "brokerd/core/publish.h"

#include "brokerd/core/client.h"
#include "brokerd/core/path.h"
#include "brokerd/core/persist.h"
#include "brokerd/core/quota.h"
#include "brokerd/core/retained.h"
#include "brokerd/core/route.h"
#include "brokerd/rules/rules.h"
#include "common/mqtt/characters.h"
#include "common/mqtt/topic.h"

static bool is_reserved(struct bytes topic)
{
    struct bytes first;
    return topic.ptr[0] == '$' && topic_next_level(&topic, &first) &&
           (bytes_equal(first, BYTES("$SYS")) || bytes_equal(first, BYTES("$share")) ||
            bytes_equal(first, BYTES("$delayed")));
}

static bool too_deep(const struct bk_core *core, struct bytes topic)
{
    uint64_t limit = core->settings.max_topic_levels;
    return bk_exceeds(topic.len + 1, limit) && topic_level_count(topic) > limit;
}

void bk_publish_check(struct bk_core *core, struct bk_rules *rules, const struct acl_subject *who,
                      struct bytes topic, uint8_t qos, bool retain, struct bk_publish_check *check)
{
    *check = (struct bk_publish_check){
        .topic = topic, .rewrite_rule = SIZE_MAX, .limit_rule = SIZE_MAX, .verdict.allowed = !who
    };
    if (!bk_delayed_split(topic, &check->delay_s, &check->topic)) {
        check->refusal = REASON_INVALID_DELAY;
        return;
    }
    if (rules) {
        core->rewritten.len = 0;
        struct bk_ruling ruling =
            bk_rules_apply(rules, REWRITE_PUBLISH, who, check->topic, &core->rewritten);
        check->topic = ruling.topic;
        check->rewrite_rule = ruling.rewrite_rule;
        check->limit_rule = ruling.limit_rule;
        if (ruling.failed) {
            check->refusal = REASON_REWRITE_FAILED;
            return;
        }
    }
    if (is_reserved(check->topic)) {
        check->refusal = REASON_RESERVED_TOPIC;
    } else if (too_deep(core, check->topic)) {
        check->refusal = REASON_TOO_MANY_LEVELS;
    } else if (who) {
        check->verdict =
            acl_check(who, &(struct acl_request){ ACL_WRITE, check->topic, qos, retain });
        check->refusal = check->verdict.allowed ? REASON_NONE : REASON_PUBLISH_DENIED;
    }
    if (!check->refusal && !core->settings.allow_control_characters &&
        mqtt_text_disallowed(check->topic))
        check->refusal = REASON_DISALLOWED_CHARACTER;
}

static bool within_limit(struct bk_core *core, struct bk_session *sender, size_t limit_rule)
{
    if (limit_rule == SIZE_MAX)
        return true;
    struct bk_client *client = sender ? sender->client : NULL;
    return bk_rules_spend(core->rules, limit_rule, client ? &bk_client_extra(client)->rates : NULL,
                          sender ? &sender->owner->rates : NULL, core->now_ms);
}

/* The second half of the path. A message that was promised already is routed even if it cannot
 * be retained or stored. */
static struct bk_outcome distribute(struct bk_core *core, struct bk_session *sender,
                                    struct bk_content *content, bool promised)
{
    if (!bk_quota_routes(core, content))
        return (struct bk_outcome){ .refusal = REASON_TOTAL_QUEUE_FULL };
    bool retains = content->retain && bk_retained_fits(core, content);
    if (content->retain && !retains) {
        if (!promised)
            return (struct bk_outcome){ .refusal = REASON_RETAINED_FULL };
        bk_session_drop(core, sender, REASON_RETAINED_FULL, content->topic);
    }
    struct bk_plan plan = bk_route_plan(core, sender, content);
    struct bk_outcome outcome = { .stored = core->journal && (plan.stored || retains) };
    if (outcome.stored && !promised && bk_persist_refusing(core))
        return (struct bk_outcome){ .refusal = REASON_STORE_FAILING };

    content->id = ++core->last_id;
    if (core->tap)
        core->tap(core->tap_context, content);
    if (retains)
        bk_retained_set(core, content);
    else
        content->sender.len = content->sender_name.len = 0;
    outcome.receivers = (uint32_t)bk_route_deliver(core, plan, content);
    bk_content_release(core, content);
    return outcome;
}

static struct bk_outcome admit(struct bk_core *core, struct bk_session *sender,
                               struct bk_content *content, bool promised)
{
    struct acl_subject subject;
    if (sender) {
        subject = bk_session_subject(core, sender);
        content->sender = bk_session_name(sender);
        content->sender_name = bk_owner_name(sender->owner);
    }
    struct bk_publish_check check;
    bk_publish_check(core, core->rules, sender ? &subject : NULL, content->topic, content->qos,
                     content->retain, &check);
    content->topic = check.topic;
    content->created_utc_ms = core->utc_ms;
    if (check.refusal != REASON_NONE)
        return (struct bk_outcome){ .refusal = check.refusal };
    if (content->properties.len && !core->settings.allow_control_characters &&
        mqtt_properties_disallowed(content->properties))
        return (struct bk_outcome){ .refusal = REASON_DISALLOWED_CHARACTER };
    core->stats.rewritten += check.rewrite_rule != SIZE_MAX;
    if (content->path.len && !bk_path_fits(content->path))
        return (struct bk_outcome){ .refusal = REASON_TOO_MANY_HOPS };
    /* Its first copy may still be on its way to the disk. */
    if (content->path.len && bk_path_known(core, content))
        return (struct bk_outcome){ .stored = !bk_persist_failing(core) };
    if (!within_limit(core, sender, check.limit_rule))
        return (struct bk_outcome){ .refusal = REASON_TOPIC_LIMIT };
    if (!check.delay_s)
        return distribute(core, sender, content, promised);

    if (!bk_delayed_fits(core, content))
        return (struct bk_outcome){ .refusal = REASON_DELAYED_FULL };
    if (!promised && bk_persist_refusing(core))
        return (struct bk_outcome){ .refusal = REASON_STORE_FAILING };
    bk_delayed_hold(core, sender, content, check.delay_s);
    return (struct bk_outcome){ .stored = true };
}

static struct bk_outcome publish(struct bk_core *core, struct bk_session *sender,
                                 struct bk_content *content, bool promised)
{
    struct bk_outcome outcome = admit(core, sender, content, promised);
    if (outcome.refusal == REASON_PUBLISH_DENIED || outcome.refusal == REASON_RESERVED_TOPIC)
        bk_session_deny(core, sender, outcome.refusal, content->topic);
    else if (outcome.refusal != REASON_NONE)
        bk_session_drop(core, sender, outcome.refusal, content->topic);
    else if (content->path.len)
        bk_path_remember(core, content);
    return outcome;
}

struct bk_outcome bk_publish(struct bk_core *core, struct bk_session *sender,
                             struct bk_content *content)
{
    return publish(core, sender, content, false);
}

void bk_publish_will(struct bk_core *core, struct bk_session *sender, struct bk_content *content)
{
    /* Clients can come and go for as long as the store fails, so even wills have their bound. */
    publish(core, sender, content, !bk_persist_refusing(core) || !bk_persist_behind(core));
}

void bk_publish_due(struct bk_core *core, struct bk_content *content)
{
    enum reason refusal = distribute(core, NULL, content, true).refusal;
    if (refusal != REASON_NONE)
        bk_session_drop(core, NULL, refusal, content->topic);
}

void bk_publish_sys(struct bk_core *core, struct bytes topic, struct bytes payload)
{
    struct bk_content content = { .topic = topic,
                                  .payload = payload,
                                  .created_utc_ms = core->utc_ms,
                                  .expires_ms = BK_NEVER,
                                  .retain = true };
    distribute(core, NULL, &content, true);
}

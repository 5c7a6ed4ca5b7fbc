/* Publishing Mosquitto's retained messages here, and saying truly whether they are all. */
#include "adminsrv/ctl/mosquitto/retained.h"

#include <stdlib.h>

#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/mosquitto/address.h"
#include "adminsrv/ctl/mosquitto/batch.h"
#include "adminsrv/ctl/mosquitto/replay.h"
#include "common/base/mem.h"

/* A reload leaves the queue limits as they were, but does turn persistence on. */
#define REMEDY                                                                                 \
    "Mosquitto cuts a replay short at its queue limit: set max_queued_messages 0 and "         \
    "max_queued_bytes 0, restart it, and run this again. A restart loses them all without "    \
    "persistence: if that is off, first set persistence true and a persistence_location, and " \
    "reload. The login must also be allowed to read #. Topics that start with $ are counted "  \
    "but cannot be fetched."

struct copy {
    struct ctl_replay replay;
    struct ctl_batch batch;
};

/* A message that is retained here may be newer, if devices have moved already, so it stays unless
 * the user says otherwise. */
static bool copy_all(struct ctl_call *call, struct copy *copy)
{
    const struct tree *messages = &copy->replay.messages;
    struct json_object *extra = json_object_new_object();
    jsonx_set_bool(extra, "overwrite", ctl_given(call, "overwrite"));
    jsonx_set_bool(extra, "dryRun", ctl_given(call, "dry-run"));
    copy->batch = (struct ctl_batch){
        .call = call, .path = "import/retained", .key = "messages", .extra = extra
    };
    bool served = true;
    for (size_t i = 0; served && i < tree_count(messages); i++) {
        const struct ctl_retained *message =
            CONTAINER_OF(tree_at(messages, i), struct ctl_retained, node);
        if (message->defect)
            ctl_batch_fail(&copy->batch, message->topic, message->defect);
        else
            served = ctl_batch_add(&copy->batch, ctl_retained_to_json(message),
                                   ctl_retained_size(message));
    }
    served = served && ctl_batch_flush(&copy->batch);
    json_object_put(extra);
    return served;
}

static void conclude(struct json_object *outcome, const char *state, char *message)
{
    jsonx_set_text(outcome, "state", state);
    jsonx_set_text(outcome, "message", message);
    free(message);
}

static void describe(const struct copy *copy, struct json_object *outcome)
{
    long long received = (long long)tree_count(&copy->replay.messages);
    long long expected = copy->replay.counted - (long long)tree_count(&copy->replay.system);
    bool known = copy->replay.counted >= 0 && expected >= received;
    jsonx_set(outcome, "expected", known ? json_object_new_int64(expected) : NULL);
    jsonx_set_int(outcome, "received", received);
    jsonx_set_int(outcome, "copied", (int64_t)copy->batch.copied);
    jsonx_set_int(outcome, "kept", (int64_t)copy->batch.kept);
    jsonx_set_int(outcome, "failed", (int64_t)copy->batch.failed);
    if (!known)
        conclude(outcome, "unverified",
                 mem_printf("%lld arrived, but there was no current count to compare with, so some "
                            "may be missing. The "
                            "login must be allowed to read # and $SYS/#, and sys_interval must be "
                            "from 1 to 10.",
                            received));
    else if (received < expected)
        conclude(outcome, "partial",
                 mem_printf("only %lld of %lld arrived. " REMEDY, received, expected));
    else if (copy->batch.failed)
        conclude(
            outcome, "partial",
            mem_printf("all %lld arrived, but %zu were refused here; raise maxRetainedBytes or "
                       "maxPacketSize, and run this again.",
                       received, copy->batch.failed));
    else
        conclude(outcome, "complete",
                 mem_printf("all %lld arrived, as many as Mosquitto counts.", received));
}

static void describe_failure(struct ctl_call *call, const struct ctl_mqtt_peer *peer, bool reached,
                             const struct fault *fault, struct json_object *outcome)
{
    bool ours =
        reached && !ctl_given(call, "from") && ctl_mosquitto_is_our_port(call, peer->address);
    conclude(outcome, reached && !ours ? "failed" : "unreachable",
             mem_printf("none was copied from %s: %s. With Mosquitto running, run this again with "
                        "--from HOST:PORT and, if it needs a login, --username NAME; "
                        "--no-retained does without them.",
                        peer->address, ours ? "this broker has that port now" : fault->message));
}

static bool copy_from(struct ctl_call *call, const struct ctl_mqtt_peer *peer,
                      struct json_object *outcome)
{
    struct copy copy = { 0 };
    struct fault fault;
    bool served = true;
    ctl_warn("fetching retained messages from %s; its count may take 20 s to confirm them",
             peer->address);
    if (ctl_replay_fetch(peer, &copy.replay, &fault)) {
        served = copy_all(call, &copy);
        describe(&copy, outcome);
    } else {
        describe_failure(call, peer, copy.replay.reached, &fault, outcome);
    }
    ctl_replay_deinit(&copy.replay);
    return served;
}

bool ctl_mosquitto_copy_retained(struct ctl_call *call, struct json_object *report)
{
    struct json_object *outcome = jsonx_set(report, "retained", json_object_new_object());
    bool tls = ctl_given(call, "tls") || ctl_given(call, "cafile");
    char *address = ctl_mosquitto_address(call, report, tls ? "tls" : "tcp");
    if (!address) {
        conclude(
            outcome, "unreachable",
            mem_strdup("none was copied, as no listener suits; name one with --from, and --tls."));
        return true;
    }
    struct ctl_mqtt_peer peer = {
        .address = address,
        .tls = tls,
        .ca_file = ctl_text(call->options, "cafile"),
        .username = ctl_text(call->options, "username"),
        .password = ctl_text(call->options, "password"),
    };
    bool served = copy_from(call, &peer, outcome);
    free(address);
    return served;
}

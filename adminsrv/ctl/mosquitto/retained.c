/* Publishing Mosquitto's retained messages here, and saying truly whether they are all. */
#include "adminsrv/ctl/mosquitto/retained.h"

#include <stdlib.h>

#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/mosquitto/replay.h"
#include "adminsrv/ctl/rest/request.h"
#include "common/base/mem.h"

enum { BATCH_MESSAGES = 5000, BATCH_BYTES = 2 << 20, MAX_FAILURES_SHOWN = 20 };

/* A reload leaves the queue limits as they were, but does turn persistence on. */
#define REMEDY                                                                                 \
    "Mosquitto cuts a replay short at its queue limit: set max_queued_messages 0 and "         \
    "max_queued_bytes 0, restart it, and run this again. A restart loses them all without "    \
    "persistence: if that is off, first set persistence true and a persistence_location, and " \
    "reload. The login must also be allowed to read #. Topics that start with $ are counted "  \
    "but cannot be fetched."

struct copy {
    struct ctl_replay replay;
    size_t copied;
    size_t kept;
    size_t failed;
};

/* HOST:PORT from --from, or of the first plain listener; NULL if there is neither. */
static char *choose_address(const struct ctl_call *call, struct json_object *report, bool tls)
{
    const char *given = ctl_text(call->options, "from");
    const char *colon = strrchr(given, ':');
    if (colon && !strchr(colon, ']'))
        return mem_strdup(given);
    if (*given)
        return mem_printf("%s:%d", given, tls ? 8883 : 1883);

    const char *listener =
        ctl_text(jsonx_get(jsonx_get(report, "configJson"), "mqtt"), tls ? "tls" : "tcp");
    colon = strrchr(listener, ':');
    if (!colon)
        return NULL;
    struct bytes host = bytes_of(listener, (size_t)(colon - listener));
    bool everywhere =
        !host.len || bytes_equal(host, BYTES("0.0.0.0")) || bytes_equal(host, BYTES("[::]"));
    return everywhere ? mem_printf("localhost%s", colon) : mem_strdup(listener);
}

static void note_failure(struct copy *copy, struct bytes topic, const char *why)
{
    if (copy->failed++ < MAX_FAILURES_SHOWN)
        ctl_warn("%.*s: %s", BYTES_ARG(topic), why);
}

static struct bytes topic_at(struct json_object *batch, size_t index)
{
    return jsonx_bytes(jsonx_get(json_object_array_get_idx(batch, index), "topic"));
}

/* Takes the messages from *next on that suit one request. */
static struct json_object *next_batch(struct copy *copy, size_t *next)
{
    const struct tree *messages = &copy->replay.messages;
    struct json_object *batch = json_object_new_array();
    size_t bytes = 0;
    for (; *next < tree_count(messages) && ctl_length(batch) < BATCH_MESSAGES; ++*next) {
        const struct ctl_retained *message =
            CONTAINER_OF(tree_at(messages, *next), struct ctl_retained, node);
        if (message->defect) {
            note_failure(copy, message->topic, message->defect);
            continue;
        }
        bytes += message->topic.len + message->properties.len + message->payload.len;
        if (bytes > BATCH_BYTES && ctl_length(batch))
            break;
        json_object_array_add(batch, ctl_retained_to_json(message));
    }
    return batch;
}

/* Takes batch. A message that is retained here may be newer, if devices have moved already, so it
 * stays unless the user says otherwise. */
static bool copy_batch(struct ctl_call *call, struct copy *copy, struct json_object *batch)
{
    struct json_object *body = json_object_new_object();
    struct json_object *reply = NULL;
    jsonx_set(body, "messages", batch);
    jsonx_set_bool(body, "overwrite", ctl_given(call, "overwrite"));
    jsonx_set_bool(body, "dryRun", ctl_given(call, "dry-run"));
    bool served = ctl_request(call, "POST", "import/retained", body, &reply);
    /* Only a message that is alone in its batch can be too large for a request. */
    if (!served && call->fault.code == FAULT_TOO_LARGE) {
        note_failure(copy, topic_at(batch, 0), call->fault.message);
        served = true;
    }
    copy->copied += (size_t)ctl_number(reply, "copied");
    copy->kept += (size_t)ctl_number(reply, "kept");
    struct json_object *refused = jsonx_get(reply, "refused");
    for (size_t i = 0; i < ctl_length(refused); i++) {
        struct json_object *refusal = json_object_array_get_idx(refused, i);
        note_failure(copy, topic_at(batch, (size_t)ctl_number(refusal, "index")),
                     ctl_text(refusal, "message"));
    }
    json_object_put(reply);
    json_object_put(body);
    return served;
}

static bool copy_all(struct ctl_call *call, struct copy *copy)
{
    const struct tree *messages = &copy->replay.messages;
    for (size_t next = 0; next < tree_count(messages);) {
        if (!copy_batch(call, copy, next_batch(copy, &next)))
            return false;
        if (!ctl_given(call, "dry-run"))
            ctl_warn("%zu of %zu retained messages handed over", next, tree_count(messages));
    }
    return true;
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
    jsonx_set_int(outcome, "copied", (int64_t)copy->copied);
    jsonx_set_int(outcome, "kept", (int64_t)copy->kept);
    jsonx_set_int(outcome, "failed", (int64_t)copy->failed);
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
    else if (copy->failed)
        conclude(
            outcome, "partial",
            mem_printf("all %lld arrived, but %zu were refused here; raise maxRetainedBytes or "
                       "maxPacketSize, and run this again.",
                       received, copy->failed));
    else
        conclude(outcome, "complete",
                 mem_printf("all %lld arrived, as many as Mosquitto counts.", received));
}

/* Once Mosquitto has stopped, this broker may have taken its port. */
static bool is_our_port(struct ctl_call *call, const char *address)
{
    struct json_object *stats = NULL;
    bool ours = false;
    (void)ctl_request(call, "GET", "stats", NULL, &stats);
    struct json_object *listeners = jsonx_get(stats, "listeners");
    for (size_t i = 0; i < ctl_length(listeners); i++) {
        const char *port =
            strrchr(ctl_text(json_object_array_get_idx(listeners, i), "address"), ':');
        ours |= port && strcmp(port, strrchr(address, ':')) == 0;
    }
    json_object_put(stats);
    return ours;
}

static void describe_failure(struct ctl_call *call, const struct ctl_mqtt_peer *peer, bool reached,
                             const struct fault *fault, struct json_object *outcome)
{
    bool ours = reached && !ctl_given(call, "from") && is_our_port(call, peer->address);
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
    char *address = choose_address(call, report, tls);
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

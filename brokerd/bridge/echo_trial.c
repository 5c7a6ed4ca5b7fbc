#include "brokerd/bridge/echo_trial.h"

#include <stdio.h>
#include <stdlib.h>

#define MARK_PROPERTY BYTES("elx-echo")

enum { LATE_ECHO_MS = 2000, MARK_SIZE = 17, MAX_RESTORED_COUNT = 1 << 16 };

static struct hash128 digest_of(const struct bk_link *link, struct bytes topic,
                                struct bytes payload)
{
    return bk_echo_digest(bk_core_broker_id(link->broker->core), topic, payload);
}

static void store_owed(struct bk_echoes *echoes, struct hash128 digest, uint32_t owed)
{
    bk_link_set_note(CONTAINER_OF(echoes, struct bk_link, echoes), BK_NOTE_ECHO,
                     bytes_of(&digest, sizeof digest), bytes_of(&owed, owed ? sizeof owed : 0));
}

void bk_echo_trial_init(struct bk_link *link)
{
    struct buf name = { 0 };
    for (struct bytes value; (value = bk_link_next_note(link, BK_NOTE_ECHO, &name)).len;) {
        struct hash128 digest;
        uint32_t owed;
        if (name.len != sizeof digest || value.len != sizeof owed)
            continue;
        memcpy(&digest, name.ptr, sizeof digest);
        memcpy(&owed, value.ptr, sizeof owed);
        for (uint32_t i = 0; i < owed && i < MAX_RESTORED_COUNT; i++)
            bk_echoes_expect(&link->echoes, digest, true, bk_link_now_ms(link));
    }
    buf_deinit(&name);
    link->echoes.changed = store_owed;
}

static void begin(struct bk_link *link, enum bk_echo_verdict verdict)
{
    link->echo_trial = (struct bk_echo_trial){ .verdict = verdict, .until_ms = BK_NEVER };
}

static void conclude(struct bk_link *link, enum bk_echo_verdict verdict, unsigned fact)
{
    begin(link, verdict);
    if (verdict != BK_ECHO_PRESENT)
        bk_echoes_clear(&link->echoes, true);
    bk_link_learn(link, fact, BK_PEER_ECHOES | BK_PEER_NEVER_ECHOES);
}

static void raise_fences(struct bk_link *link, unsigned count)
{
    link->echo_trial.fences_left = count;
    link->echo_trial.fence = bk_link_ping(link);
}

/* One that refuses the bridge level takes us for any client. */
static bool must_echo(const struct bk_link *link)
{
    return link->attempt.plain && link->attempt.version == MQTT_V311;
}

void bk_echo_trial_connected(struct bk_link *link, bool session_present)
{
    struct bk_echo_trial *trial = &link->echo_trial;
    if (!session_present)
        bk_echoes_clear(&link->echoes, true);
    bk_echoes_resume(&link->echoes, bk_link_now_ms(link));
    if (link->peer.broker_id || !link->mapping.filter_count[BK_END_REMOTE] ||
        (link->facts & BK_PEER_NEVER_ECHOES && !must_echo(link))) {
        begin(link, BK_ECHO_ABSENT);
    } else if (must_echo(link) || link->facts & BK_PEER_ECHOES) {
        begin(link, BK_ECHO_PRESENT);
    } else if (session_present && trial->fences_left) { /* the samples may yet come back */
        trial->conclusive = false;
        raise_fences(link, 3);
        trial->first_fence = trial->first_fence ? trial->fence : 0;
    } else {
        begin(link, BK_ECHO_ON_TRIAL);
    }
}

void bk_echo_trial_ponged(struct bk_link *link)
{
    struct bk_echo_trial *trial = &link->echo_trial;
    if (bk_link_passed(link, trial->first_fence))
        trial->first_fence = 0;
    if (!trial->fences_left || !bk_link_passed(link, trial->fence))
        return;
    if (--trial->fences_left)
        raise_fences(link, trial->fences_left);
    else if (trial->returned < trial->sent && !trial->marks)
        trial->until_ms = bk_link_now_ms(link) + LATE_ECHO_MS;
}

static void follow_time(struct bk_link *link)
{
    const struct bk_echo_trial *trial = &link->echo_trial;
    int64_t now_ms = bk_link_now_ms(link);
    if (now_ms > trial->until_ms)
        conclude(link, BK_ECHO_ABSENT,
                 trial->conclusive && !link->filters.refused ? BK_PEER_NEVER_ECHOES : 0);
    else if (bk_echoes_forget_overdue(&link->echoes, now_ms) && trial->verdict == BK_ECHO_PRESENT &&
             !must_echo(link))
        conclude(link, BK_ECHO_ON_TRIAL, 0);
}

/* It differs for each bridge, since another of ours may rightly hear this one's messages. */
static struct bytes mark_of(const struct bk_link *link, char out[MARK_SIZE])
{
    (void)snprintf(
        out, MARK_SIZE, "%llx",
        (unsigned long long)digest_of(link, bytes_str(link->config->name), BYTES("")).low);
    return bytes_str(out);
}

struct bytes bk_echo_trial_mark(struct bk_link *link, struct bytes topic)
{
    struct bk_echo_trial *trial = &link->echo_trial;
    char mark[MARK_SIZE];
    follow_time(link);
    if (!trial->marks || !bk_mapping_hears(&link->mapping, BK_END_REMOTE, topic))
        return BYTES("");
    if (trial->until_ms == BK_NEVER)
        trial->until_ms = bk_link_now_ms(link) + LATE_ECHO_MS;
    link->marked_properties.len = 0;
    mqtt_add_user_property(&link->marked_properties, MARK_PROPERTY, mark_of(link, mark));
    return buf_bytes(&link->marked_properties);
}

static bool is_sample(const struct bk_echo_trial *trial, struct hash128 digest)
{
    for (unsigned i = 0; i < trial->sent; i++)
        if (hash128_equal(trial->samples[i], digest))
            return true;
    return false;
}

void bk_echo_trial_sent(struct bk_link *link, const struct mqtt_publish *publish)
{
    struct bk_echo_trial *trial = &link->echo_trial;
    if (!bk_mapping_hears(&link->mapping, BK_END_REMOTE, publish->topic))
        return;
    struct hash128 digest = digest_of(link, publish->topic, publish->payload);
    if (publish->qos)
        bk_echoes_keep(&link->echoes, publish->packet_id, digest);
    /* The peer passes QoS 1 on as often as it gets it, and QoS 2 once. */
    if (!(publish->dup && publish->qos == 2 && bk_echoes_know(&link->echoes, digest)))
        bk_echoes_expect(&link->echoes, digest, publish->qos, bk_link_now_ms(link));
    /* Once one has failed to come back in time, more of them would prove nothing. */
    bool is_late = trial->returned < trial->sent && !trial->fences_left;
    if (trial->verdict != BK_ECHO_ON_TRIAL || trial->sent == BK_ECHO_SAMPLES || is_late ||
        trial->marks || (publish->dup && publish->qos == 2) || is_sample(trial, digest))
        return;
    /* QoS 2 may be passed on only at PUBREL. */
    raise_fences(link, publish->qos == 2 ? 3 : 2);
    if (!trial->sent) {
        trial->first_fence = trial->fence;
        trial->conclusive = publish->qos && !publish->dup;
    }
    trial->samples[trial->sent++] = digest;
}

void bk_echo_trial_answered(struct bk_link *link, uint16_t packet_id, bool taken)
{
    struct hash128 digest;
    if (!bk_echoes_take(&link->echoes, packet_id, &digest) || taken)
        return;
    bk_echoes_withdraw(&link->echoes, digest);
    if (is_sample(&link->echo_trial, digest))
        begin(link, BK_ECHO_ON_TRIAL);
}

static bool is_marked(const struct bk_link *link, const struct mqtt_publish *publish)
{
    char mark[MARK_SIZE];
    struct mqtt_property found;
    return mqtt_find_user_property(publish->properties.encoded, MARK_PROPERTY, &found) &&
           bytes_equal(found.value, mark_of(link, mark));
}

static bool proves_echo(struct bk_link *link, const struct mqtt_publish *publish,
                        struct hash128 digest)
{
    struct bk_echo_trial *trial = &link->echo_trial;
    if (trial->marks && is_marked(link, publish) && bk_echoes_know(&link->echoes, digest))
        return true;
    if (trial->returned == trial->sent || !hash128_equal(digest, trial->samples[trial->returned]))
        return false;
    if (link->stream->version == MQTT_V5 && !trial->marks) {
        trial->marks = true;
        trial->until_ms = BK_NEVER;
    }
    return trial->first_fence || (trial->fences_left && ++trial->returned == BK_ECHO_SAMPLES);
}

bool bk_echo_trial_is_echo(struct bk_link *link, const struct mqtt_publish *publish)
{
    struct bk_echo_trial *trial = &link->echo_trial;
    follow_time(link);
    struct hash128 digest = digest_of(link, publish->topic, publish->payload);
    if (trial->verdict == BK_ECHO_ON_TRIAL && proves_echo(link, publish, digest))
        conclude(link, BK_ECHO_PRESENT, BK_PEER_ECHOES);
    if (trial->verdict == BK_ECHO_PRESENT)
        return bk_echoes_cancel(&link->echoes, digest, publish->dup, bk_link_now_ms(link));
    bk_echoes_withdraw(&link->echoes, digest);
    return false;
}

#include "brokerd/cluster/nats/syncing.h"

#include "common/text/jsonx.h"

enum { ANSWER_MS = 1000 };

struct poll {
    int servers; /* that run JetStream; 0 until one has said */
    int syncing;
    int lazy;
};

static void count(struct poll *poll, struct bytes answer)
{
    struct fault ignored;
    struct json_object *json = jsonx_parse(answer, &ignored);
    struct json_object *data = jsonx_get(json, "data");
    struct json_object *group = jsonx_get(data, "meta_cluster");
    if (group) {
        poll->servers = json_object_get_int(jsonx_get(group, "cluster_size"));
        if (json_object_get_boolean(jsonx_get(jsonx_get(data, "config"), "sync_always")))
            poll->syncing++;
        else
            poll->lazy++;
    }
    json_object_put(json);
}

static bool is_complete(const struct poll *poll)
{
    return poll->lazy || (poll->servers && poll->syncing >= poll->servers);
}

void bk_syncing_check(struct bk_channel *channel)
{
    char inbox[BK_SUBJECT_SIZE];
    natsSubscription *answers = NULL;
    natsStatus status =
        bk_nats.natsConnection_SubscribeSync(&answers, channel->nc, bk_channel_inbox(inbox));
    if (status == NATS_OK)
        status = bk_nats.natsConnection_PublishRequest(channel->nc, "$SYS.REQ.SERVER.PING.JSZ",
                                                       inbox, NULL, 0);
    struct poll poll = { 0 };
    while (status == NATS_OK && !is_complete(&poll)) {
        natsMsg *answer = NULL;
        status = bk_nats.natsSubscription_NextMsg(&answer, answers, ANSWER_MS);
        if (status == NATS_OK)
            count(&poll, bk_nats_data(answer));
        bk_nats.natsMsg_Destroy(answer);
    }
    bk_nats.natsSubscription_Destroy(answers);

    /* While a server is away, what it said last holds. */
    struct bk_cluster_status *shown = bk_uplink_lock(channel->uplink);
    if (is_complete(&poll))
        shown->sync = poll.lazy ? BK_SYNC_PERIODIC : BK_SYNC_ALWAYS;
    else if (status == NATS_NO_RESPONDERS)
        shown->sync = BK_SYNC_UNKNOWN;
    bk_uplink_unlock(channel->uplink);
}

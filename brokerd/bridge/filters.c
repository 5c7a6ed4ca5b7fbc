#include "brokerd/bridge/filters.h"

#include "brokerd/bridge/watchdog.h"
#include "common/mqtt/decode.h"
#include "common/mqtt/encode.h"

/* Subscription Identifiers. A look-up overlaps its rule, and a peer may send a copy for each. */
enum { ID_OF_RULE = 1, ID_OF_LOOKUP };

static uint8_t allowed_qos(const struct bk_link *link, uint8_t qos)
{
    return qos < link->peer.max_qos ? qos : link->peer.max_qos;
}

static bool is_shared(struct bytes filter)
{
    return bytes_starts_with(filter, BYTES("$share/"));
}

static uint8_t options_of(const struct bk_link *link, struct bytes filter, enum bk_fetch fetch)
{
    if (link->stream->version != MQTT_V5)
        return 0;
    /* No Local on a shared subscription is a protocol error (MQTT-3.8.3-4). One of our brokers
     * goes by the path instead, and with No Local would keep retained messages from the audit. */
    uint8_t options = is_shared(filter) || link->peer.broker_id ? 0 : MQTT_OPTION_NO_LOCAL;
    if (!link->config->forward_retain)
        return options | MQTT_OPTION_NO_RETAINED;
    static const uint8_t handling[] = {
        [BK_FETCH_IF_NEW] = MQTT_OPTION_RETAINED_IF_NEW, [BK_FETCH_NONE] = MQTT_OPTION_NO_RETAINED
    };
    return options | MQTT_OPTION_RETAIN_AS_PUBLISHED | handling[fetch];
}

/* One filter to a packet: peers limit both the size of a packet and the filters in it. */
static void request(struct bk_link *link, enum bk_request_purpose purpose, struct bytes filter,
                    uint8_t qos, enum bk_fetch fetch)
{
    bool removes = purpose == BK_REQUEST_TO_REMOVE;
    struct bk_request_sent sent = { purpose, bk_link_request_id(link), allowed_qos(link, qos),
                                    bytes_dup(filter) };
    uint8_t options = sent.qos | options_of(link, filter, fetch);
    struct buf properties = { 0 };
    struct buf items = { 0 };
    struct buf packet = { 0 };
    if (!removes && link->peer.tells_subscriptions) {
        bool of_rule = bk_mapping_subscribes(&link->mapping, BK_END_REMOTE, filter);
        mqtt_add_number(&properties, MQTT_PROP_SUBSCRIPTION_ID,
                        of_rule ? ID_OF_RULE : ID_OF_LOOKUP);
        if (!of_rule) /* so that only its answer has the retain flag */
            options &= (uint8_t)~MQTT_OPTION_RETAIN_AS_PUBLISHED;
    }
    mqtt_filter_add(&items, filter, removes ? NULL : &options);
    mqtt_encode_list(&packet, removes ? MQTT_UNSUBSCRIBE : MQTT_SUBSCRIBE, link->stream->version,
                     &(struct mqtt_list){ .packet_id = sent.packet_id,
                                          .properties.encoded = buf_bytes(&properties),
                                          .items = buf_bytes(&items) });
    buf_deinit(&properties);
    buf_deinit(&items);
    bk_link_send(link, &packet);
    *BUF_PUSH(&link->filters.requests, struct bk_request_sent) = sent;
    bk_watchdog_arm(link);
}

void bk_filters_configured(struct bk_link *link)
{
    link->filters.qos_lowered = link->filters.refused = false;
    link->filters.failed_lookups = 0;
    for (size_t i = 0; i < link->mapping.filter_count[BK_END_REMOTE]; i++) {
        const struct bk_mapping_filter *filter = &link->mapping.filters[BK_END_REMOTE][i];
        bk_link_set_note(link, BK_NOTE_FILTER, filter->text, BYTES("1"));
        if (filter->renamed)
            bk_link_set_note(link, BK_NOTE_SUBSCRIBED, BYTES(""), BYTES(""));
    }
}

/* All that would make a subscription differ. */
static struct buf describe_wanted(const struct bk_link *link)
{
    struct buf text = { 0 };
    buf_printf(&text, "%d %d %d", link->attempt.version, link->attempt.plain,
               link->config->forward_retain);
    for (size_t i = 0; i < link->mapping.filter_count[BK_END_REMOTE]; i++) {
        const struct bk_mapping_filter *filter = &link->mapping.filters[BK_END_REMOTE][i];
        buf_printf(&text, "\n%d %.*s", allowed_qos(link, filter->qos), BYTES_ARG(filter->text));
    }
    return text;
}

void bk_filters_remove(struct bk_link *link, struct bytes filter)
{
    if (!bk_mapping_subscribes(&link->mapping, BK_END_REMOTE, filter))
        request(link, BK_REQUEST_TO_REMOVE, filter, 0, BK_FETCH_NONE);
}

static void remove_obsolete(struct bk_link *link, bool session_present)
{
    struct buf filter = { 0 };
    while (bk_link_next_note(link, BK_NOTE_FILTER, &filter).len) {
        if (session_present)
            bk_filters_remove(link, buf_bytes(&filter));
        else if (!bk_mapping_subscribes(&link->mapping, BK_END_REMOTE, buf_bytes(&filter)))
            bk_link_set_note(link, BK_NOTE_FILTER, buf_bytes(&filter), BYTES(""));
    }
    buf_deinit(&filter);
}

bool bk_filters_connected(struct bk_link *link, bool session_present)
{
    struct buf wanted = describe_wanted(link);
    bool stand = session_present &&
                 bytes_equal(buf_bytes(&wanted), bk_link_note(link, BK_NOTE_SUBSCRIBED, BYTES("")));
    buf_deinit(&wanted);
    if (!stand)
        bk_link_set_note(link, BK_NOTE_SUBSCRIBED, BYTES(""), BYTES(""));
    link->filters.refused = false;
    /* In 3.1.1 every SUBSCRIBE brings the retained messages, so one that stands is left alone. */
    link->filters.unanswered =
        stand && link->stream->version != MQTT_V5 ? 0 : link->mapping.filter_count[BK_END_REMOTE];
    remove_obsolete(link, session_present);
    return stand;
}

void bk_filters_subscribe(struct bk_link *link, enum bk_fetch fetch)
{
    for (size_t i = 0; i < link->filters.unanswered; i++) {
        const struct bk_mapping_filter *filter = &link->mapping.filters[BK_END_REMOTE][i];
        request(link, BK_REQUEST_FOR_RULES, filter->text, filter->qos, fetch);
    }
}

void bk_filters_closed(struct bk_link *link, bool by_peer)
{
    struct buf *requests = &link->filters.requests;
    bool looked_up = false;
    for (size_t i = 0; i < BUF_COUNT(requests, struct bk_request_sent); i++) {
        struct bk_request_sent *sent = &BUF_ITEMS(requests, struct bk_request_sent)[i];
        looked_up |= sent->purpose == BK_REQUEST_TO_LOOK_UP;
        free(sent->filter);
    }
    buf_deinit(requests);
    link->filters.failed_lookups += looked_up && by_peer;
}

void bk_filters_fetch(struct bk_link *link)
{
    for (size_t i = 0; i < link->mapping.filter_count[BK_END_REMOTE]; i++) {
        const struct bk_mapping_filter *filter = &link->mapping.filters[BK_END_REMOTE][i];
        if (!is_shared(filter->text))
            request(link, BK_REQUEST_TO_FETCH, filter->text, filter->qos, BK_FETCH_ALL);
    }
}

void bk_filters_look_up(struct bk_link *link, struct bytes topic, uint8_t qos)
{
    bk_link_set_note(link, BK_NOTE_FILTER, topic, BYTES("1"));
    request(link, BK_REQUEST_TO_LOOK_UP, topic, qos, BK_FETCH_ALL);
}

bool bk_filters_is_spare_copy(const struct mqtt_publish *publish)
{
    if (publish->retain || !mqtt_has(&publish->properties, MQTT_PROP_SUBSCRIPTION_ID))
        return false;
    struct mqtt_property property;
    for (struct bytes rest = publish->properties.encoded; mqtt_property_next(&rest, &property);)
        if (property.id == MQTT_PROP_SUBSCRIPTION_ID && property.number != ID_OF_LOOKUP)
            return false;
    return true;
}

static void rule_answered(struct bk_link *link, const char *filter, const struct mqtt_list *suback)
{
    char cited[BK_CONNECT_TEXT_MAX];
    if (suback->items.ptr[0] >= MQTT_UNSPECIFIED_ERROR) {
        link->filters.refused = true;
        bk_link_report(link, REASON_BRIDGE_SUBSCRIPTION_REFUSED, "subscription refused: %s (%s)",
                       filter, bk_connect_cite(suback->items.ptr[0], &suback->properties, cited));
    }
    if (--link->filters.unanswered)
        return;
    struct buf granted = describe_wanted(link);
    bk_link_set_note(link, BK_NOTE_SUBSCRIBED, BYTES(""),
                     link->filters.refused ? BYTES("") : buf_bytes(&granted));
    buf_deinit(&granted);
    bk_link_ready(link);
}

/* False if there is no such request. */
static bool take_request(struct buf *requests, uint16_t packet_id, bool removes,
                         struct bk_request_sent *out)
{
    struct bk_request_sent *all = BUF_ITEMS(requests, struct bk_request_sent);
    size_t count = BUF_COUNT(requests, struct bk_request_sent);
    for (size_t i = 0; i < count; i++) {
        if (all[i].packet_id != packet_id || (all[i].purpose == BK_REQUEST_TO_REMOVE) != removes)
            continue;
        *out = all[i];
        memmove(all + i, all + i + 1, (count - i - 1) * sizeof *all);
        requests->len -= sizeof *all;
        return true;
    }
    return false;
}

void bk_filters_answered(struct bk_link *link, const struct mqtt_frame *frame)
{
    bool removed = frame->type == MQTT_UNSUBACK;
    struct mqtt_list answer;
    struct bk_request_sent sent;
    if (!bk_stream_check(link->stream, mqtt_decode_list(frame, link->stream->version, &answer)))
        return;
    if ((!removed && answer.items.len != 1) ||
        !take_request(&link->filters.requests, answer.packet_id, removed, &sent)) {
        bk_stream_check(link->stream, (struct mqtt_status){ MQTT_PROTOCOL_ERROR,
                                                            "an answer that was not asked for" });
        return;
    }
    if (!removed && answer.items.ptr[0] == 2 && !(link->facts & BK_PEER_TAKES_QOS2))
        bk_link_learn(link, BK_PEER_TAKES_QOS2, 0);
    if (removed) {
        bk_link_set_note(link, BK_NOTE_FILTER, bytes_str(sent.filter), BYTES(""));
    } else if (sent.purpose == BK_REQUEST_FOR_RULES) {
        rule_answered(link, sent.filter, &answer);
    } else if (sent.purpose == BK_REQUEST_TO_LOOK_UP) {
        link->filters.lookup_refused |= answer.items.ptr[0] >= MQTT_UNSPECIFIED_ERROR;
        link->filters.failed_lookups = 0;
    }
    free(sent.filter);
}

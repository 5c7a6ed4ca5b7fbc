/* A message as a rule sees it. Everything is borrowed. */
#pragma once

#include "common/base/bytes.h"

struct query_message {
    struct bytes topic;
    struct bytes payload;
    struct bytes client_id;
    struct bytes username;
    struct bytes properties; /* encoded as in MQTT 5.0 */
    struct bytes attributes; /* the sender's, encoded as user properties with lower-case names */
    int64_t utc_ms;
    /* These two and the time make its id. */
    uint64_t serial;
    uint64_t broker_id;
    uint8_t qos;
    bool retain;
};

/* The arguments of field() in the translated SQL. */
enum query_field {
    QUERY_FIELD_ID,
    QUERY_FIELD_TIME,
    QUERY_FIELD_TIMESTAMP,
    QUERY_FIELD_TOPIC,
    QUERY_FIELD_CLIENT_ID,
    QUERY_FIELD_USERNAME,
    QUERY_FIELD_QOS,
    QUERY_FIELD_RETAIN,
    QUERY_FIELD_CONTENT_TYPE,
    QUERY_FIELD_PAYLOAD_TEXT,
    QUERY_FIELD_PAYLOAD_BYTES,
    QUERY_FIELD_PAYLOAD, /* as text if it is text, and else as bytes */
};

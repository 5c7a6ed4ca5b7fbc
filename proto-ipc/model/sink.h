/* Sinks: rules that send messages on to a web service, a table or another topic. The list is a
 * model (model.h); names are unique in it. */
#pragma once

#include "common/schema/schema.h"
#include "proto-ipc/model/auth/auth.h"
#include "proto-ipc/model/auth/dsn.h"
#include "proto-ipc/query/template.h"

enum { SINK_MAX_SQL_BYTES = 16 << 10, SINK_MAX_BATCH = 1000, SINK_MAX_TIMEOUT_S = 20 };

enum sink_kind { SINK_HTTP, SINK_POSTGRES, SINK_MYSQL, SINK_PUBLISH };

struct sink_body {
    enum query_format format;
    char *text; /* "" for the row as JSON */
    struct query_template template;
};

struct sink_http {
    char *url;
    enum sink_method { SINK_POST, SINK_PUT, SINK_PATCH } method;
    struct auth_pairs headers;
    char *ca; /* PEM text; "" trusts the system's authorities */
    struct sink_body body;
    struct query_template url_template;
    struct query_template *header_templates; /* one for each header */
};

struct sink_table {
    char *dsn_text;
    char *table;    /* TABLE or SCHEMA.TABLE */
    struct dsn dsn; /* for MySQL */
};

struct sink_publish {
    char *topic;
    uint64_t qos;
    bool retain;
    struct sink_body body;
    struct query_template topic_template;
};

struct sink_config {
    char *name;
    bool enabled;
    char *sql;
    enum sink_kind kind;
    /* All are NULL but the one of its kind. */
    struct sink_http *http;
    struct sink_table *postgres;
    struct sink_table *mysql;
    struct sink_publish *publish;
    uint64_t batch_size;
    uint64_t timeout_s;
    struct query query;
    uint64_t chosen; /* see KEEPS_CHOICES */
};

struct sink_configs {
    struct sink_config *items;
    size_t count;
};

/* Both end with NULL. A kind's name is the key of its section too. */
extern const char *const sink_kinds[];
extern const char *const sink_methods[];
extern const struct schema sink_schema;

bool sink_config_equal(const struct sink_config *a, const struct sink_config *b);

/* Turning the text of Mosquitto's files into users, settings and bridges (docs/mosquitto.md). The
 * configuration is read first, as it says what the other files mean. Nothing here opens a
 * file, and all text is borrowed from the request. */
#pragma once

#include "adminsrv/state/change.h"

/* A line, without the blanks around it. */
struct mosq_line {
    const char *file;
    size_t number;      /* from 1; 0 where no one line is meant */
    struct bytes text;  /* what has yet to be read of it */
    struct bytes shown; /* what the report may quote: no secret */
};

enum mosq_note {
    MOSQ_IMPORTED,
    MOSQ_CHANGED, /* came over, but means something else here */
    MOSQ_SKIPPED,
    MOSQ_WARNING,
    MOSQ_ERROR, /* stops the import; if the request says to skip such lines, reads as skipped */
};

struct mosq_account {
    struct bytes name;
    struct bytes hash; /* empty for one without a password */
    const char *file;
    size_t line;
    /* Of a client of dynamic security: what user_read_rights() takes. Borrowed. */
    struct json_object *rights;
};

struct mosq_rule {
    struct bytes user; /* empty for anonymous clients, and for patterns */
    struct bytes filter;
    bool is_pattern;
    uint8_t access; /* ACL_READ, ACL_WRITE or both; 0 for deny */
    size_t line;
};

struct mosq_import {
    /* The request. A file that was not sent is NULL. */
    const char *password_file;
    const char *acl_file;
    const char *dynamic_security;
    const char *config;
    struct json_object *includes;
    struct json_object *files;
    bool dry_run;
    bool skip_invalid;
    bool overwrite;

    /* From the configuration. */
    struct json_object *settings; /* a patch of settings.broker */
    struct json_object *bridges;  /* by name: {bridge, file, line, switchOver} */
    struct json_object *config_json;
    bool anonymous;
    bool takes_any_name; /* it checked no password */
    bool names_from_certificates;
    bool rights_unknown; /* something that did not come over had a say in them */

    /* From dynamic security. */
    struct json_object *groups;        /* as users.json lists them */
    struct json_object *anonymous_acl; /* NULL without that file */
    struct json_object *clients;       /* owns what its accounts borrow */

    struct buf accounts; /* struct mosq_account, by name */
    struct buf rules;    /* struct mosq_rule: by user, the denials first */

    struct json_object *report;
    size_t notes_omitted;
    size_t bad_lines; /* errors, and those that were skipped on request */
    size_t errors;
    struct fault first_error;
};

/* Turning the text of Mosquitto's files into users, settings and bridges (docs/mosquitto.md). The
 * configuration is read first, as it says what the other two files mean. Nothing here opens a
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
    struct bytes hash;
    size_t line;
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
    const char *config;
    struct json_object *includes;
    struct json_object *files;
    bool dry_run;
    bool skip_invalid;
    bool overwrite;
    bool serves_loopback_only; /* this broker, by its config.json */

    /* From the configuration. */
    struct json_object *settings; /* a patch of settings.broker */
    struct json_object *bridges;  /* by name: {bridge, file, line} */
    struct json_object *config_json;
    bool anonymous;
    bool names_from_certificates;
    bool rights_unknown; /* something that did not come over had a say in them */

    struct buf accounts; /* struct mosq_account, by name */
    struct buf rules;    /* struct mosq_rule: by user, the denials first */

    struct json_object *report;
    size_t notes_omitted;
    size_t bad_lines; /* errors, and those that were skipped on request */
    size_t errors;
    struct fault first_error;
};

/* text.c */

void adm_mosq_note(struct mosq_import *import, enum mosq_note kind, const struct mosq_line *line,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Moves line on to the next one of *rest that is neither blank nor a comment. line starts zeroed
 * but for its file. */
bool adm_mosq_next_line(struct mosq_import *import, struct bytes *rest, struct mosq_line *line);
/* Takes a word, and the blanks after it, off *text. */
struct bytes adm_mosq_word(struct bytes *text);
/* Takes what precedes the first sign, and the sign, off *text; all of it if there is none. */
struct bytes adm_mosq_until(struct bytes *text, char sign);
struct bytes adm_mosq_trim(struct bytes text);
/* Mosquitto reads only the words that it needs, so people end lines with "# a remark". */
struct bytes adm_mosq_before_remark(struct bytes text);
bool adm_mosq_is(struct bytes word, const char *expected);
/* Whether word is among those of list, which has a blank between them. */
bool adm_mosq_is_among(struct bytes word, const char *list);
/* These read all of line->text, and note an error where they fail. */
bool adm_mosq_read_flag(struct mosq_import *import, const struct mosq_line *line, bool *out);
bool adm_mosq_read_number(struct mosq_import *import, const struct mosq_line *line, int64_t min,
                          int64_t max, int64_t *out);

/* config.c */

void adm_mosq_read_config(struct mosq_import *import);

/* listeners.c: the listeners, as config.json would have them. */

struct config;

struct mosq_listener {
    struct mosq_line line; /* that began it */
    bool defined;
    int64_t port;
    struct bytes host;
    bool websockets;
    bool not_mqtt;
    bool pre_shared_keys;
    bool says_anonymous; /* whether it decides that for itself */
    bool anonymous;
    bool require_certificate;
    bool name_from_certificate;
    struct bytes cert, key, ca, crl;
};

bool adm_mosq_is_loopback(struct bytes host);
/* Whether no other machine can reach any of this broker's own listeners. */
bool adm_mosq_serves_loopback_only(const struct config *config);
/* False if key is not an option of listeners. */
bool adm_mosq_listener_option(struct mosq_import *import, struct mosq_listener *listener,
                              struct bytes key, const struct mosq_line *line);
void adm_mosq_listener_end(struct mosq_import *import, const struct mosq_listener *listener);

/* bridges.c */

struct mosq_bridge {
    struct mosq_line line;    /* its "connection" */
    struct json_object *json; /* NULL outside a bridge */
    bool broken;
};

/* False if key is not an option of bridges. */
bool adm_mosq_bridge_option(struct mosq_import *import, struct mosq_bridge *bridge,
                            struct bytes key, const struct mosq_line *line);
void adm_mosq_bridge_end(struct mosq_import *import, struct mosq_bridge *bridge);

/* passwords.c and acl.c */

void adm_mosq_read_passwords(struct mosq_import *import);
void adm_mosq_read_acl(struct mosq_import *import);
/* Our rules for a user's name, for anonymous clients (an empty one), and for everyone. */
bool adm_mosq_own_rules(const struct mosq_import *import, struct bytes user, struct acl **out,
                        struct fault *fault);
bool adm_mosq_shared_rules(const struct mosq_import *import, struct acl **out, struct fault *fault);

/* The items that a buffer holds. */
#define MOSQ_ITEMS(buffer, type) ((type *)(void *)(buffer).ptr)
#define MOSQ_COUNT(buffer, type) ((buffer).len / sizeof(type))

/* The parts of users.json other than the users. Each is read, replaced and sent whole. */
#pragma once

#include "proto-ipc/model/auth/auth.h"
#include "proto-ipc/model/base/model.h"

/* Each with the type of its model. */
enum section {
    SECTION_BROKER,        /* struct broker_settings */
    SECTION_SMTP,          /* struct smtp_settings */
    SECTION_ALERTS,        /* struct alert_settings */
    SECTION_AUTH,          /* struct auth_section */
    SECTION_APPLIED,       /* struct applied_config */
    SECTION_REWRITE,       /* struct rewrite_rules */
    SECTION_AUTOSUBSCRIBE, /* struct autosubscribe_rules */
    SECTION_LIMITS,        /* struct limit_rules */
    SECTION_HISTORY,       /* struct history_rules */
    SECTION_BRIDGES,       /* struct bridge_configs */
    SECTION_SINKS,         /* struct sink_configs */
    SECTION_BANS,          /* struct bans */
    SECTION_TOKENS,        /* struct tokens */
    SECTION_ADMINS,        /* struct admins */
    SECTION_DELETED_USERS, /* struct deleted_users */
    SECTION_GROUPS,        /* struct groups */
    SECTION_PROVISIONED,   /* struct provisioned */
    SECTION_COUNT,
};

struct auth_section {
    const struct auth_config *config;
    char *given; /* the JSON, with the sources that are not in use */
};

/* What was last taken over from config.json, or is to be taken over into it. */
struct applied_config {
    char *mqtt_auth;           /* a digest */
    char *admin_password_hash; /* in a cluster: as last set on any node; otherwise "" */
    uint64_t chosen;           /* see KEEPS_CHOICES */
};

/* Reads a section's JSON, or its defaults for NULL, into a model. A fault starts with name, which
 * says where the JSON stands: "" for the whole of a request's body. */
const void *section_read(enum section section, struct json_object *json, const char *name,
                         struct fault *fault);
/* With every value in force, and as users.json has it: with only those that were chosen. */
struct json_object *section_write(enum section section, const void *model);
struct json_object *section_write_stored(enum section section, const void *model);
/* Whether both are stored alike. */
bool section_equal(enum section section, const void *a, const void *b);

/* Its place in users.json, such as "settings.broker", and the last key of that. */
const char *section_path(enum section section);
const char *section_key(enum section section);
/* Of the object, or of each item of the list; NULL for SECTION_AUTH. */
const struct schema *section_schema(enum section section);
bool section_is_list(enum section section);
/* Borrows the section from an object laid out like users.json; NULL where it is absent. */
struct json_object *section_find(enum section section, struct json_object *root);

/* Reads the sections that root holds into models, which start NULL and are the caller's even on
 * failure. Refuses any key that is neither a section's nor among others, which ends with NULL. */
bool sections_read(struct json_object *root, const char *const others[],
                   const void *models[SECTION_COUNT], struct fault *fault);
/* Puts the models that are not NULL into root, as they are stored. */
void sections_write(struct json_object *root, const void *const models[SECTION_COUNT]);
void sections_release(const void *models[SECTION_COUNT]);

/* What the provision files say, checked and taken together. */
#pragma once

#include "adminsrv/provision/references.h"
#include "proto-ipc/model/section.h"

/* Each section is a part, and so are the users. */
enum { ADM_PART_USERS = SECTION_COUNT, ADM_PART_COUNT };

struct adm_provision_file {
    char *path;
    struct buf text;
};

/* See state/entries.h. */
struct adm_entry {
    char *name;
    struct json_object *value; /* as users.json would have it */
    /* If it was given plain. Until adm_hashes_fill(), value has a hash that nothing matches. */
    char *password;
    size_t file;
    char *place; /* in that file, such as "users[2]" */
};

struct adm_part {
    struct buf entries;        /* of struct adm_entry */
    struct json_object *index; /* their positions, by name */
};

/* A zeroed one declares nothing. */
struct adm_declaration {
    struct buf files; /* of struct adm_provision_file */
    struct adm_part parts[ADM_PART_COUNT];
    struct buf deleted_users; /* of the models that exports bring along */
    bool prune;
    struct adm_references references;
};

/* Fills a zeroed declaration, which needs adm_declaration_deinit() either way. A fault reads
 * "FILE, line 3: users[0].acl: ...". */
bool adm_declaration_read(struct adm_declaration *declaration, const char *source,
                          struct fault *fault);
void adm_declaration_deinit(struct adm_declaration *declaration);

/* NULL if it is not declared. */
struct adm_entry *adm_declaration_find(const struct adm_declaration *declaration, size_t part,
                                       const char *name);
/* Puts the file, line and place of entry in front of a fault that starts with ".key" or ": ".
 * Returns false. */
bool adm_declaration_blame(const struct adm_declaration *declaration, const struct adm_entry *entry,
                           struct fault *fault);
/* As in users.json, such as "settings.broker". */
const char *adm_part_path(size_t part);

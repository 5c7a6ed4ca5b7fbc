/* What one login is given: its own rules, the names of its groups, its attributes and its client id
 * patterns. Groups are looked up at each check (groups.h), so a change to one touches no user and
 * no session. Rights are interned (interned.h), and NULL stands everywhere for having none. */
#pragma once

#include "common/access/acl.h"
#include "common/access/interned.h"
#include "common/access/placeholder.h"

enum {
    RIGHTS_MAX_GROUPS = 256,
    RIGHTS_MAX_ATTRIBUTES = 64,
    RIGHTS_MAX_CLIENT_IDS = 64,
    RIGHTS_MAX_TEXT_BYTES = 1024, /* of an attribute's value, or a pattern */
    GROUP_NAME_MAX_BYTES = 256,
};

struct attribute {
    struct bytes name;
    struct bytes value; /* never empty */
};

/* Everything is borrowed, and has been checked. */
struct rights_parts {
    struct acl *acl;
    struct bytes groups[RIGHTS_MAX_GROUPS];
    struct attribute attributes[RIGHTS_MAX_ATTRIBUTES]; /* in the order of their names */
    struct bytes client_ids[RIGHTS_MAX_CLIENT_IDS];
    size_t group_count;
    size_t attribute_count;
    size_t client_id_count;
    /* An identity provider names many groups that mean nothing here. A built-in user names only
     * groups that are meant to exist, and one that is missing may have held a denial. */
    bool skips_unknown_groups;
};

/* One allocation. Read it through the functions below. */
struct rights {
    struct interned interned;
    struct acl *acl;
    uint32_t size;
    uint16_t group_count;
    uint8_t attribute_count;
    uint8_t client_id_count : 7;
    bool skips_unknown_groups : 1;
    struct bytes texts[]; /* the groups, each attribute's name and value, and the patterns */
};

/* These return a new reference. */
struct rights *rights_new(const struct rights_parts *parts);
struct rights *rights_of_acl(struct acl *acl);
struct rights *rights_superuser(void);
struct rights *rights_ref(struct rights *rights);
void rights_unref(struct rights *rights);

/* out borrows from rights. */
void rights_take_apart(const struct rights *rights, struct rights_parts *out);
/* The bytes of memory that it takes, with its rules. */
size_t rights_size(const struct rights *rights);
bool rights_has_group(const struct rights *rights, struct bytes name);

static inline struct acl *rights_acl(const struct rights *rights)
{
    return rights ? rights->acl : NULL;
}

static inline size_t rights_group_count(const struct rights *rights)
{
    return rights ? rights->group_count : 0;
}

static inline struct bytes rights_group(const struct rights *rights, size_t index)
{
    return rights->texts[index];
}

static inline size_t rights_attribute_count(const struct rights *rights)
{
    return rights ? rights->attribute_count : 0;
}

static inline struct attribute rights_attribute_at(const struct rights *rights, size_t index)
{
    const struct bytes *pair = &rights->texts[rights->group_count + 2 * index];
    return (struct attribute){ pair[0], pair[1] };
}

/* Empty if it is missing. */
static inline struct bytes rights_attribute(const struct rights *rights, struct bytes name)
{
    for (size_t i = 0; i < rights_attribute_count(rights); i++) {
        struct attribute attribute = rights_attribute_at(rights, i);
        if (attribute.name.len == name.len && attribute_name_compare(attribute.name, name) == 0)
            return attribute.value;
    }
    return BYTES("");
}

static inline size_t rights_client_id_count(const struct rights *rights)
{
    return rights ? rights->client_id_count : 0;
}

static inline struct bytes rights_client_id(const struct rights *rights, size_t index)
{
    return rights->texts[rights->group_count + 2 * (size_t)rights->attribute_count + index];
}

/* Who sessions belong to. An owner lasts as long as it has any, or a delayed message. */
#pragma once

#include "brokerd/core/core.h"
#include "brokerd/rules/rate.h"

struct bk_owner {
    struct table_node by_identity;
    struct list online;  /* sessions */
    struct list offline; /* the longest absent first */
    struct list wills;   /* sessions of the kind BK_SESSION_WILL */
    struct list delayed;
    struct bk_rates *rates; /* for limits of user scope, once one has applied */
    uint64_t user_id;
    struct heap_node by_offline_count;
    uint32_t offline_count;
    uint32_t refs;
    uint16_t name_len;
    uint8_t source; /* enum bk_source */
    uint8_t name[];
};

/* NULL if it has no session. */
struct bk_owner *bk_owner_find(const struct bk_core *core, const struct bk_identity *identity);
/* Finds or makes it, and returns a new reference. */
struct bk_owner *bk_owner_ref(struct bk_core *core, const struct bk_identity *identity);
void bk_owner_unref(struct bk_core *core, struct bk_owner *owner);

/* File a session's node under its owner, and take it out again. */
void bk_owner_add(struct bk_core *core, struct bk_owner *owner, struct list_node *session,
                  bool online);
void bk_owner_remove(struct bk_core *core, struct bk_owner *owner, struct list_node *session,
                     bool online);

/* "builtin", "anonymous" and so on. */
const char *bk_source_name(enum bk_source source);

static inline struct bytes bk_owner_name(const struct bk_owner *owner)
{
    return bytes_of(owner->name, owner->name_len);
}

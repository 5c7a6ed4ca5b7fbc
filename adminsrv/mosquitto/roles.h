/* The roles of dynamic security as lists of our rules.
 *
 * Mosquitto keeps three lists for a client: what it may send, subscribe to and receive. In each the
 * first match decides, and otherwise a default. A message needs both of the last two, while we have
 * one list for reading. So that list is made from the overlaps of the two:
 *
 *     subscribe: allow plant/#      receive: deny +/keys, allow +/+
 *     read:      deny plant/keys, allow plant/+
 *
 * %u and %c stand for whole levels. Where an overlap cannot be written, the result is narrower. */
#pragma once

#include "adminsrv/mosquitto/mosquitto.h"

enum mosq_list { MOSQ_SEND, MOSQ_SUBSCRIBE, MOSQ_RECEIVE, MOSQ_LIST_COUNT };

struct mosq_grant {
    const char *filter; /* borrowed; NULL denies every literal wildcard */
    bool allow;
    bool literal; /* it has wildcards, and stands for the subscription that is spelled the same */
};

/* One role, or several in a row. Starts zeroed. */
struct mosq_role {
    struct buf lists[MOSQ_LIST_COUNT]; /* of struct mosq_grant */
};

struct mosq_policy {
    bool defaults[MOSQ_LIST_COUNT];
    size_t effort; /* comparisons so far */
};

/* Past this, results are incomplete and must not be used. */
enum { MOSQ_MAX_EFFORT = 20000000 };

void adm_mosq_role_append(struct mosq_policy *policy, struct mosq_role *role,
                          const struct mosq_role *next);
void adm_mosq_role_deinit(struct mosq_role *role);

/* Our rules (rules.h), without what the defaults allow where no rule matches. */
struct json_object *adm_mosq_role_rules(struct mosq_policy *policy, const struct mosq_role *role);
/* Whether the rules of each part, one after the other, say the same as those of the whole. They do
 * not if one part lets a client subscribe to what only another lets it receive. */
bool adm_mosq_roles_separable(struct mosq_policy *policy, const struct mosq_role *whole,
                              const struct mosq_role *const *parts, size_t count);

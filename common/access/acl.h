/* Ordered topic rights: the first rule whose filter and direction both match decides, and no
 * match denies. A list is immutable and counted, so it may be built on any thread and shared.
 * Equal lists are one object. NULL stands for the empty list everywhere. */
#pragma once

#include "common/base/bytes.h"
#include "common/base/fault.h"

struct json_object;
struct acl;
struct group_table;
struct rights;

enum acl_access { ACL_READ = 1, ACL_WRITE = 2 };

enum { ACL_MAX_RULES = 10000, ACL_ANY_QOS = 7, ACL_ANY_RETAIN = 3 };

/* A rule as it is written. Only outside sources give the last three members other values than
 * ACL_ANY_QOS, ACL_ANY_RETAIN and false. */
struct acl_rule {
    struct bytes filter; /* with the placeholders of placeholder.h */
    uint8_t access;      /* ACL_READ, ACL_WRITE or both */
    bool allow;
    uint8_t qos_set;    /* bit n: applies at QoS n */
    uint8_t retain_set; /* bit 0: applies to plain publishes; bit 1: to retained ones */
    /* filter has no placeholders, and if it has wildcards it stands for the subscription that is
     * spelled the same. */
    bool exact;
};

/* The rights of one client. Everything is borrowed. */
struct acl_subject {
    const struct acl *own;
    const struct acl *shared; /* checked last; see subject.h */
    struct bytes username;    /* empty for a client without a name */
    struct bytes client_id;
    const struct rights *rights; /* for its groups and attributes */
    const struct group_table *groups;
};

struct acl_request {
    enum acl_access access;
    struct bytes topic;
    uint8_t qos; /* of the publish, or of the subscription that reads */
    bool retain;
};

struct acl_verdict {
    bool allowed;
    const struct acl *list; /* that decided; NULL where no rule matched */
    size_t index;           /* of the deciding rule in list */
};

/* Copies the rules. A fault names the place as "[2].filter: ...". */
bool acl_new(const struct acl_rule *rules, size_t count, struct acl **out, struct fault *fault);

/* A new reference to the list that allows everything, '$' topics too. */
struct acl *acl_superuser(void);
bool acl_is_superuser(const struct acl *acl);
struct acl *acl_ref(struct acl *acl);
void acl_unref(struct acl *acl);
/* Whether it has a rule that denies. */
bool acl_denies_any(const struct acl *acl);
/* The bytes of memory that it takes. */
size_t acl_size(const struct acl *acl);

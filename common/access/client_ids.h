/* Client id patterns: text with $u and ${attribute}, in which a final '*' stands for any ending and
 * "$*" for a star. Values are compared as they are, so a '*' in a name widens nothing.
 *
 * Patterns overlap. With "${tenant}-*", the id "acme-eu-1" fits both the tenant "acme" and the
 * tenant "acme-eu". It belongs to whoever spells out more of it, which is the strength of a claim.
 */
#pragma once

#include "common/access/acl.h"
#include "common/base/buf.h"

/* A pattern that ends in '*' has 1 more than the number of bytes that it spells out. */
enum { CLIENT_ID_NO_CLAIM = 0, CLIENT_ID_ANY = 1, CLIENT_ID_EXACT = 1 << 17 };

struct client_id_claim {
    bool confined; /* it may use only the ids that it has a claim to */
    size_t strength;
    /* The same for what a pattern spells out before any $u, and at least CLIENT_ID_ANY. */
    size_t before_name;
};

bool client_ids_check_pattern(const char *text, struct fault *fault);

/* Replaces out with what the pattern spells out for subject, and returns the strength of that: no
 * claim if a value is missing. */
size_t client_ids_expand(struct bytes pattern, const struct acl_subject *subject, struct buf *out);

/* Visits the subject's own patterns and its groups'. False if one of its groups is missing. */
typedef void client_ids_visit_fn(struct bytes pattern, const struct acl_subject *subject,
                                 void *context);
bool client_ids_each(const struct acl_subject *subject, client_ids_visit_fn *visit, void *context);

/* The subject's best claim to its client id.
 *
 * People may choose their own names in an outside source, and the name "acme-1" with the pattern
 * "$u" would outbid "acme-*". For such a subject, fence is the strength with which the id is
 * reserved, and a pattern counts only if no value reaches across the end of that. Otherwise it is
 * CLIENT_ID_NO_CLAIM. */
struct client_id_claim client_ids_claim(const struct acl_subject *subject, size_t fence);

#include "brokerd/core/client/ids.h"

#include "common/access/client_ids.h"

static size_t reserved_strength(const struct bk_base *base, struct bytes client_id)
{
    size_t of_groups = reserved_ids_strength(&base->ids_of_groups, client_id);
    size_t of_users = reserved_ids_strength(&base->ids_of_users, client_id);
    return of_users > of_groups && base->auth.source_active(base->auth.context, BK_SOURCE_BUILTIN)
               ? of_users
               : of_groups;
}

static struct client_id_claim claim_of(enum bk_source source, const struct acl_subject *who,
                                       size_t reserved)
{
    return client_ids_claim(who, source == BK_SOURCE_BUILTIN ? CLIENT_ID_NO_CLAIM : reserved);
}

static enum reason judge(struct client_id_claim claim, size_t reserved)
{
    if (claim.confined && claim.strength == CLIENT_ID_NO_CLAIM)
        return REASON_CLIENT_ID_NOT_ALLOWED;
    return claim.strength < reserved ? REASON_CLIENT_ID_RESERVED : REASON_NONE;
}

enum reason bk_ids_refusal(const struct bk_base *base, enum bk_source source,
                           const struct acl_subject *who, bool assigned)
{
    size_t reserved = assigned ? CLIENT_ID_NO_CLAIM : reserved_strength(base, who->client_id);
    return judge(claim_of(source, who, reserved), reserved);
}

/* Nothing is reserved for the users of an outside source, who are not known before they come. So
 * two that want one id are compared when they meet. */
struct bidder {
    enum bk_source source;
    struct client_id_claim claim;
};

/* People may choose their own names in an outside source, so the admin's and the provider's part of
 * a pattern counts first, and a name decides only among the users of its source. */
static size_t vouched_strength(struct bidder bidder)
{
    return bidder.source == BK_SOURCE_BUILTIN && bidder.claim.strength ? bidder.claim.strength
                                                                       : bidder.claim.before_name;
}

static bool outbids(struct bidder a, struct bidder b)
{
    if (a.claim.strength <= CLIENT_ID_ANY)
        return false;
    if (vouched_strength(a) != vouched_strength(b))
        return vouched_strength(a) > vouched_strength(b);
    return b.source == BK_SOURCE_ANONYMOUS ||
           (a.source == b.source && a.claim.strength > b.claim.strength);
}

bool bk_ids_keeps(const struct bk_base *base, const struct bk_session *holder,
                  enum bk_source source, const struct acl_subject *who, bool by_default)
{
    size_t reserved = reserved_strength(base, who->client_id);
    enum bk_source holders_source = bk_session_account(holder)->source;
    struct acl_subject holding = bk_session_subject(base, holder);
    struct bidder held = { holders_source, claim_of(holders_source, &holding, reserved) };
    struct bidder bid = { source, claim_of(source, who, reserved) };
    if (judge(held.claim, reserved) != REASON_NONE)
        return by_default && bid.claim.strength <= CLIENT_ID_ANY;
    return by_default ? !outbids(bid, held) : outbids(held, bid);
}

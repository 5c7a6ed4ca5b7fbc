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

bool bk_ids_yields(const struct bk_base *base, const struct bk_session *holder,
                   enum bk_source source, const struct acl_subject *who)
{
    size_t reserved = reserved_strength(base, who->client_id);
    enum bk_source holders_source = bk_session_account(holder)->source;
    struct acl_subject holding = bk_session_subject(base, holder);
    struct client_id_claim held = claim_of(holders_source, &holding, reserved);
    struct client_id_claim claim = claim_of(source, who, reserved);
    if (claim.strength <= CLIENT_ID_ANY)
        return false;
    /* The users of an outside source are not known before they come, so nothing is reserved for
     * them. Against an anonymous client, and between two with one pattern, it is settled here. */
    return judge(held, reserved) != REASON_NONE || holders_source == BK_SOURCE_ANONYMOUS ||
           (source == holders_source && bytes_equal(claim.pattern, held.pattern) &&
            claim.strength > held.strength);
}

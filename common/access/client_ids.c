#include "common/access/client_ids.h"

#include "common/access/subject.h"

static bool at_wildcard(struct bytes rest)
{
    return bytes_starts_with(rest, BYTES("*"));
}

static struct placeholder next_piece(struct bytes *rest)
{
    if (bytes_starts_with(*rest, BYTES("$*")))
        *rest = bytes_skip(*rest, 1);
    return placeholder_next(rest);
}

bool client_ids_check_pattern(const char *text, struct fault *fault)
{
    struct bytes rest = bytes_str(text);
    if (!rest.len || rest.len > RIGHTS_MAX_TEXT_BYTES)
        return fault_set(fault, FAULT_INVALID_INPUT, "must be 1 to %d bytes long",
                         RIGHTS_MAX_TEXT_BYTES);
    if (!placeholder_check(rest, fault))
        return false;
    while (rest.len) {
        if (at_wildcard(rest) && rest.len > 1)
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "* may only come last; for the sign itself, write $*");
        if (next_piece(&rest).kind == PLACEHOLDER_CLIENT_ID)
            return fault_set(fault, FAULT_INVALID_INPUT, "$c would fit any id; write * for that");
    }
    return true;
}

static struct client_id_claim expand(struct bytes rest, const struct acl_subject *subject,
                                     size_t fence, struct buf *out)
{
    size_t before_name = 0;
    out->len = 0;
    while (rest.len && !at_wildcard(rest)) {
        struct placeholder piece = next_piece(&rest);
        struct bytes value = piece.text;
        size_t before = CLIENT_ID_ANY + out->len;
        if (piece.kind == PLACEHOLDER_USERNAME) {
            value = subject->username;
            before_name = before_name ? before_name : before;
        } else if (piece.kind == PLACEHOLDER_ATTRIBUTE) {
            value = rights_attribute(subject->rights, piece.text);
        }
        bool crosses = fence == CLIENT_ID_EXACT || (before < fence && fence < before + value.len);
        if (!value.len || out->len + value.len > UINT16_MAX ||
            (piece.kind != PLACEHOLDER_NONE && crosses))
            return (struct client_id_claim){ true, CLIENT_ID_NO_CLAIM, CLIENT_ID_ANY };
        buf_append(out, value);
    }
    size_t strength = rest.len ? CLIENT_ID_ANY + out->len : CLIENT_ID_EXACT;
    return (struct client_id_claim){ true, strength, before_name ? before_name : strength };
}

size_t client_ids_expand(struct bytes pattern, const struct acl_subject *subject, struct buf *out)
{
    return expand(pattern, subject, CLIENT_ID_NO_CLAIM, out).strength;
}

bool client_ids_each(const struct acl_subject *subject, client_ids_visit_fn *visit, void *context)
{
    for (size_t i = 0; i < rights_client_id_count(subject->rights); i++)
        visit(rights_client_id(subject->rights, i), subject, context);
    struct subject_walk walk = { .subject = subject };
    while (subject_walk_next(&walk)) {
        for (size_t i = 0; walk.group && i < walk.group->client_ids.count; i++)
            visit(bytes_str(walk.group->client_ids.items[i]), subject, context);
    }
    return !walk.missing_group.ptr;
}

struct bidding {
    struct client_id_claim best;
    size_t fence;
    struct buf spelled;
};

static void bid(struct bytes pattern, const struct acl_subject *subject, void *context)
{
    struct bidding *bidding = context;
    struct client_id_claim *best = &bidding->best;
    struct client_id_claim claim = expand(pattern, subject, bidding->fence, &bidding->spelled);
    struct bytes spelled = buf_bytes(&bidding->spelled);
    best->confined = true;
    if (!bytes_starts_with(subject->client_id, spelled) ||
        (claim.strength == CLIENT_ID_EXACT && spelled.len != subject->client_id.len))
        return;
    if (claim.strength > best->strength)
        best->strength = claim.strength;
    if (claim.before_name > best->before_name)
        best->before_name = claim.before_name;
}

struct client_id_claim client_ids_claim(const struct acl_subject *subject, size_t fence)
{
    struct bidding bidding = { .best.before_name = CLIENT_ID_ANY, .fence = fence };
    if (!client_ids_each(subject, bid, &bidding))
        bidding.best.confined = true;
    buf_deinit(&bidding.spelled);
    return bidding.best;
}

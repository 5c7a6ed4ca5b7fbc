#include "proto-ipc/model/access/ban.h"

static const char *const kinds[] = { "clientId", "username", "address", NULL };

static bool finish_ban(void *value, struct fault *fault)
{
    struct ban *ban = value;
    return ban->kind != BAN_ADDRESS || cidr_parse(&ban->range, ban->value) ||
           fault_set(fault, FAULT_INVALID_INPUT,
                     "value: must be an IP address or a range such as 192.0.2.0/24");
}

static const struct field fields[] = {
    { FIELD("id", LINE, ban, id), .required = true, .min = 1, .max = 64 },
    { FIELD("kind", CHOICE, ban, kind), .required = true, .choices = kinds },
    { FIELD("value", TEXT, ban, value), .required = true, .min = 1, .max = UINT16_MAX },
    { FIELD("until", TIME, ban, until_utc_ms) },
    { FIELD("note", TEXT, ban, note), .max = 1024 },
    { FIELD("createdAt", TIME, ban, created_utc_ms) },
    { 0 },
};

const struct schema ban_schema = {
    .fields = fields,
    .size = sizeof(struct ban),
    .finish = finish_ban,
    .unique = "id",
};

const struct ban *bans_match(const struct bans *bans, struct bytes client_id, struct bytes username,
                             const struct address *peer, int64_t now_utc_ms)
{
    for (size_t i = 0; bans && i < bans->count; i++) {
        const struct ban *ban = &bans->items[i];
        if (!ban_in_force(ban, now_utc_ms))
            continue;
        struct bytes name = ban->kind == BAN_CLIENT_ID ? client_id : username;
        if (ban->kind == BAN_ADDRESS ? peer && cidr_contains(&ban->range, 1, peer)
                                     : bytes_equal(bytes_str(ban->value), name))
            return ban;
    }
    return NULL;
}

static bool same_ban(const struct ban *a, const struct ban *b)
{
    return a->kind == b->kind && a->until_utc_ms == b->until_utc_ms &&
           strcmp(a->value, b->value) == 0;
}

/* Bans are appended and lifted but not reordered, so one pass over both lists finds the old ones.
 */
struct bans bans_added(const struct bans *bans, const struct bans *before)
{
    struct bans rest = *bans;
    for (size_t i = 0; i < before->count && rest.count; i++) {
        if (same_ban(rest.items, &before->items[i]))
            rest = (struct bans){ rest.items + 1, rest.count - 1 };
    }
    return rest;
}

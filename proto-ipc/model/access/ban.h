/* Who may not connect. The list is a model (model.h). */
#pragma once

#include "common/base/address.h"
#include "common/base/bytes.h"
#include "common/schema/schema.h"

enum ban_kind { BAN_CLIENT_ID, BAN_USERNAME, BAN_ADDRESS };

struct ban {
    char *id;
    enum ban_kind kind;
    char *value;
    struct cidr range;    /* of BAN_ADDRESS, whose value is an IP or a CIDR range */
    int64_t until_utc_ms; /* 0: for good */
    char *note;
    int64_t created_utc_ms;
};

struct bans {
    struct ban *items;
    size_t count;
};

extern const struct schema ban_schema;

static inline bool ban_in_force(const struct ban *ban, int64_t now_utc_ms)
{
    return ban->until_utc_ms == 0 || now_utc_ms < ban->until_utc_ms;
}

/* A ban in force at now_utc_ms that covers this client, or NULL. Empty names match none. */
const struct ban *bans_match(const struct bans *bans, struct bytes client_id, struct bytes username,
                             const struct address *peer, int64_t now_utc_ms);
/* The end of bans that holds every ban that before lacks, and seldom any other. Borrows. */
struct bans bans_added(const struct bans *bans, const struct bans *before);

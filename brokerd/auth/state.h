/* The inside of struct bk_auth. Private to this directory. */
#pragma once

#include "brokerd/auth/verifier.h"
#include "common/containers/heap.h"
#include "proto-ipc/model/ban.h"
#include "proto-ipc/model/deleted_users.h"
#include "proto-ipc/model/settings.h"
#include "proto-ipc/model/user.h"

struct bk_auth {
    uv_loop_t *loop;
    const struct user_set *users;
    const struct deleted_users *deleted_users;
    const struct bans *bans;
    struct broker_settings settings;
    const struct auth_config *config;
    const struct bk_source_type *type;

    struct bk_fingerprinter *fingerprinter; /* NULL until first needed */
    struct bk_verifier *verifier;           /* of the source in use */
    struct bk_verifier
        *quick_verifier; /* for hashes of few rounds, which must not wait behind slow ones */
    int64_t hash_ms;     /* what a chosen password has lately taken */

    uv_timer_t timer;
    struct heap deadlines; /* of attempts */
    struct list trials;
};

/* The inside of struct bk_auth. Private to this directory. */
#pragma once

#include "brokerd/auth/chain.h"
#include "common/containers/heap.h"
#include "proto-ipc/model/access/ban.h"
#include "proto-ipc/model/access/deleted_users.h"
#include "proto-ipc/model/access/user.h"
#include "proto-ipc/model/settings.h"

struct bk_auth {
    uv_loop_t *loop;
    const struct user_set *users;
    const struct deleted_users *deleted_users;
    const struct bans *bans;
    struct broker_settings settings;
    struct bk_chain chain;

    struct bk_fingerprinter *fingerprinter; /* NULL until first needed */
    int64_t hash_ms;                        /* what a chosen password has lately taken */

    uv_timer_t timer;
    struct heap deadlines; /* of attempts */
    struct list trials;
};

/* The core's state: that of each layer. Only the files of this folder include it. */
#pragma once

#include "brokerd/core/client/client.h"
#include "brokerd/core/restore/load.h"

struct bk_core {
    struct bk_base base;
    struct bk_accounts accounts;
    struct bk_sessions sessions;
    struct bk_router router;
    struct bk_clients clients;
    struct bk_node *node; /* NULL outside a cluster */
    struct bk_load load;
    bool restoring;

    struct heap tasks;
    struct list tasks_awaiting_store;
    uint64_t turn_start; /* the journal's mark when the last turn ended */
    int64_t chores_ms;
    uint64_t room_bytes; /* on the disk, as last seen */
    uint64_t read_rounds;
    bool reads_paused; /* until the next chores, since the store could read nothing */
    bool store_failed; /* as last seen */
};

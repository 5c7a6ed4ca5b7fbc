/* Joins the core to the loop, the sockets and the store. Each turn of the loop ends with the core
 * writing to its clients, and with what it journalled going to the store. */
#pragma once

#include "brokerd/app/broker.h"
#include "brokerd/core/core.h"
#include "brokerd/net/net.h"
#include "brokerd/store/store.h"

struct bk_driver {
    struct bk_broker broker;
    struct bk_journal journal;
    uv_prepare_t turn_end;
    uv_timer_t alarm;
    int64_t alarm_ms;
    uv_timer_t idle_check; /* looks for a quiet moment to give memory back */
    uint64_t activity;
    unsigned releases_left;
    int64_t next_release_ms;
};

/* The context of both is the driver. */
extern const struct bk_net_handler bk_driver_net_handler;
extern const struct bk_store_handler bk_driver_store_handler;

/* Makes the events and the core; broker.loop and broker.auth exist. */
bool bk_driver_start(struct bk_driver *driver, struct fault *fault);
/* Disconnects every client, and publishes that. */
void bk_driver_dismiss(struct bk_driver *driver);
/* After that: closes the store and frees the core. The loop must run on afterwards.
 * False if the last changes could not be stored. */
bool bk_driver_stop(struct bk_driver *driver);

/* The thread that notices brokerd coming and going. */
#pragma once

#include "adminsrv/state/internal.h"

struct adm_ticker *adm_watcher_start(struct adm_state *state);

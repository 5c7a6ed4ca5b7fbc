/* Operators' views of live messages. A watch collects what matches until it is read, up to a limit
 * past which it only counts; one that is not read ends by itself. */
#pragma once

#include "brokerd/control/request/command.h"

struct bk_watches;

struct bk_watches *bk_watches_open(struct bk_broker *broker);
void bk_watches_close(struct bk_watches *watches);

bk_command_fn bk_command_watch_open;
bk_command_fn bk_command_watch_read;
bk_command_fn bk_command_watch_close;

/* brokerd's copy of users.json, and the transactions that change it. Event-loop thread only. */
#pragma once

#include "brokerd/control/request/command.h"
#include "proto-ipc/model/access/ban.h"
#include "proto-ipc/model/access/user.h"

struct bk_state;
struct config;

/* Checks users.json and config's mqttAuth as a start would, and changes nothing. */
bool bk_state_check(const struct config *config, struct fault *fault);

/* Reads users.json, and puts its users, settings and rules in force: the core and authentication
 * must exist, and the store must not have been restored yet. Borrows broker. */
struct bk_state *bk_state_open(struct bk_broker *broker, struct fault *fault);
/* Once the store and the bridges exist, gives them their part. */
bool bk_state_start(struct bk_state *state, struct fault *fault);
/* After authentication has closed, since it borrows the users. Accepts NULL. */
void bk_state_close(struct bk_state *state);

/* Borrowed until the loop runs again. */
const struct user_set *bk_state_users(const struct bk_state *state);
const struct bans *bk_state_bans(const struct bk_state *state);

bk_command_fn bk_command_hello;
bk_command_fn bk_command_state_prepare;
bk_command_fn bk_command_state_commit;
bk_command_fn bk_command_state_abort;
bk_slow_command_fn bk_command_state_sync;

/* brokerd's copy of users.json, and the transactions that change it. Event-loop thread only. */
#pragma once

#include "brokerd/control/request/command.h"
#include "proto-ipc/document/delta.h"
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
/* Keeps its document readable past the close, for a worker. Returns state. */
struct bk_state *bk_state_ref(struct bk_state *state);
void bk_state_unref(struct bk_state *state);

/* How another users.json differs from the running one. */
struct bk_difference {
    struct delta delta;
    uint64_t last_user_id;
    char digest[DIGEST_SIZE];
};

/* Fills one whose delta is empty. Any thread, while nothing changes the state. */
void bk_state_compare(const struct bk_state *state, const struct document *found,
                      struct bk_difference *out);
/* Puts in force what a cluster has agreed on. That cannot be refused: a bridge that is unusable on
 * this machine says so when it is to dial. */
void bk_state_follow(struct bk_state *state, struct bk_difference *difference);
/* Tells of a users.json that agreed.h has refused. */
void bk_state_report_refusal(struct bk_broker *broker);

/* Borrowed until the loop runs again. */
const struct document *bk_state_document(const struct bk_state *state);
const struct user_set *bk_state_users(const struct bk_state *state);
const struct bans *bk_state_bans(const struct bk_state *state);

bk_command_fn bk_command_hello;
bk_command_fn bk_command_state_prepare;
bk_command_fn bk_command_state_commit;
bk_command_fn bk_command_state_abort;
bk_slow_command_fn bk_command_state_sync;

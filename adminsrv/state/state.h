/* adminsrv's copy of users.json, and its link to brokerd. Every function but open and close may
 * be called from any thread. Changes are made through transaction.h. */
#pragma once

#include "common/base/buf.h"
#include "common/base/fault.h"
#include "proto-ipc/document/document.h"
#include "proto-ipc/model/access/token.h"
#include "proto-ipc/model/base/model.h"
#include "proto-ipc/model/mail.h"

struct config;
struct json_object;
struct adm_state;

/* Reads or creates users.json, records config.json's mqttAuth, and starts watching brokerd.
 * Borrows config. */
struct adm_state *adm_state_open(const struct config *config, struct fault *fault);
/* No other call may be under way. Accepts NULL. */
void adm_state_close(struct adm_state *state);

/* The document does not change between these two. Do nothing slow meanwhile. */
const struct document *adm_state_lock(struct adm_state *state);
void adm_state_unlock(struct adm_state *state);
/* The caller releases the first with model_unref(), and owns the second, which is the section as it
 * is stored. */
const void *adm_state_section(struct adm_state *state, enum section section);
struct json_object *adm_state_section_json(struct adm_state *state, enum section section);

struct adm_token_grant {
    char name[TOKEN_NAME_MAX_BYTES + 1];
    enum admin_role role;
};

/* False for a secret that is unknown, revoked or expired. */
bool adm_state_find_token(struct adm_state *state, struct bytes secret,
                          struct adm_token_grant *grant);

/* The caller releases these with model_unref(). */
const struct smtp_settings *adm_state_smtp(struct adm_state *state);
const struct alert_settings *adm_state_alerts(struct adm_state *state);

/* The name of mqttAuth.backend; a static string. */
/* Sets "authBackend" and "authSources". */
void adm_state_describe_auth(struct adm_state *state, struct json_object *stats);
/* settings.broker.connectTimeoutSeconds */
unsigned adm_state_connect_timeout_s(struct adm_state *state);
size_t adm_state_user_count(struct adm_state *state);
/* Appends the text of users.json as it stands between two changes. */
void adm_state_copy(struct adm_state *state, struct buf *out);
/* Goes up whenever a users.json that somebody else wrote has been read. */
unsigned adm_state_outside_changes(struct adm_state *state);
/* A secret that users.json keeps, so that ETags outlast a restart. */
void adm_state_etag_key(struct adm_state *state, char key[PASSWORD_SECRET_SIZE]);

/* Takes in what has been changed on other nodes of a cluster. Blocks only if something has. */
void adm_state_refresh(struct adm_state *state);
/* Waits until this node has every change that was answered anywhere before the call. Fails on a
 * node that takes no part in its cluster, whose document may be old. */
bool adm_state_check_serves(struct adm_state *state, struct fault *fault);
/* Whether it falls to this node to do what a cluster does once, as of a second ago at most. A
 * single broker always does. Never blocks. */
bool adm_state_administers(struct adm_state *state);

/* Whether brokerd answered when last asked, at most a second ago. Never blocks. */
bool adm_state_broker_up(struct adm_state *state);
/* Sends brokerd a command and blocks for its result, which the caller owns. Takes args (NULL for
 * none). Returns NULL with brokerd's error, or with FAULT_UNAVAILABLE: at once if it is down. */
struct json_object *adm_state_call(struct adm_state *state, const char *command,
                                   struct json_object *args, int timeout_ms, struct fault *fault);
/* Has brokerd try an authentication source: "auth.test", as adm_state_call() would send it. */
struct json_object *adm_state_test_source(struct adm_state *state, struct json_object *args,
                                          struct fault *fault);
/* Fails unless brokerd is up and the source passes that test. */
bool adm_state_check_source(struct adm_state *state, const struct auth_section *auth,
                            struct fault *fault);

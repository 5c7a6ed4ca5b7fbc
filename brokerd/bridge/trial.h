/* Tries a bridge's settings without saving them: dials, logs in, and leaves. It neither publishes
 * nor subscribes, and has a client id of its own, so it takes nobody's session. */
#pragma once

#include <openssl/ssl.h>

#include "brokerd/bridge/connect.h"

struct bk_trial_result {
    bool accepted;
    const char *error; /* if not */
    const char *client_id;
    /* What the peer has said of itself. Below 5.0 it says nothing, and these are the defaults. */
    uint8_t max_qos;
    bool retains;
    uint32_t session_expiry_s;
};

typedef void bk_trial_fn(void *context, const struct bk_trial_result *result);

/* Takes a reference to configs, a model of one bridge, and takes tls. It is in trials until it has
 * called done, which it does once, and never from within this call. */
void bk_trial_start(struct bk_broker *broker, struct list *trials,
                    const struct bridge_configs *configs, SSL_CTX *tls, bk_trial_fn *done,
                    void *context);
/* Each of them fails. */
void bk_trial_end_all(struct list *trials);

/* What the core asks of authentication, and what it is told. */
#pragma once

#include "common/access/rights.h"
#include "common/base/address.h"
#include "proto-ipc/reasons/reason.h"

/* Stored in broker.db: the values never change. */
enum bk_source {
    BK_SOURCE_ANONYMOUS = 0,
    BK_SOURCE_BUILTIN = 1,
    BK_SOURCE_SQL = 2,
    BK_SOURCE_JWT = 3,
    BK_SOURCE_HTTP = 4,
    BK_SOURCE_CERTIFICATE = 5, /* a certificate's name that no source knows */
    BK_SOURCE_BROKER = 6,      /* the administrator and named receivers; never a login */
};

/* "builtin", "anonymous" and so on. */
const char *bk_source_name(enum bk_source source);

/* Who logged in. Sessions belong to the source and user_id for built-in users, and otherwise to
 * the source and name. */
struct bk_identity {
    enum bk_source source;
    uint64_t user_id;      /* built-in users only */
    struct bytes name;     /* what $u stands for; may be empty */
    struct rights *rights; /* ignored for anonymous clients, who follow the settings */
};

/* Borrowed for the call that it is passed to. */
struct bk_login {
    struct bytes client_id; /* assigned already, if the client sent none */
    struct bytes username;  /* empty when absent */
    struct bytes password;
    struct bytes certificate_name;
    struct address peer;
    struct bytes certificate_id; /* as io.certificate_id gives it */
};

/* Borrowed for the call that it is passed to. */
struct bk_login_result {
    enum reason refusal; /* REASON_NONE admits */
    uint8_t code;        /* with a refusal, its MQTT 5.0 reason code; 3.x codes follow from it */
    const char *detail;  /* for the event, or NULL; never a secret */
    /* With a refusal only the name is read: what the event may show, so never a token. */
    struct bk_identity identity;
    int64_t expires_utc_ms; /* when to disconnect the client, or 0 */
    /* Tokens without a name all have one owner. This digest of the claims tells them apart, and is
     * empty for any other login. */
    struct bytes binding;
    bool bound_to_client_id; /* the token is good for this client id alone */
};

typedef void bk_login_done_fn(void *waiter, const struct bk_login_result *result);

struct bk_authenticator {
    /* Calls done exactly once on the loop thread, unless cancelled. Returns NULL if it has
     * already done so, and otherwise a ticket that is valid until then. */
    void *(*begin)(void *context, const struct bk_login *login, bk_login_done_fn *done,
                   void *waiter);
    void (*cancel)(void *context, void *ticket);
    /* Whether new logins can come from source; a session from any other has lost its owner. */
    bool (*source_active)(void *context, enum bk_source source);
    /* False if the built-in user is gone or renamed; otherwise its rights, borrowed. */
    bool (*find_user)(void *context, uint64_t user_id, struct bytes name, struct rights **rights,
                      bool *enabled);
    /* The id of the built-in user who logs in under this name at present, or 0. */
    uint64_t (*find_user_id)(void *context, struct bytes name);
    /* Why a certificate or an outside source may not have this name, or REASON_NONE. */
    enum reason (*name_refusal)(void *context, enum bk_source source, struct bytes name);
    /* Whether a ban covers the client id, user name or address now. */
    bool (*banned)(void *context, const struct bk_login *who);
    void *context;
};

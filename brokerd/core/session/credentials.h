/* What a login showed besides its name, kept so that the client can be judged after it has gone:
 * by a ban or a revocation list when its will or delayed message is due, and against the next
 * token that asks for its session. */
#pragma once

#include "brokerd/core/account/account.h"

struct bk_credentials {
    struct address peer;
    uint32_t certificate_len;
    uint32_t binding_len;
    uint8_t data[];
};

/* The result is released with free(). certificate is an id as io.certificate_id gives it, and
 * binding as in struct bk_login_result. */
struct bk_credentials *bk_credentials_new(const struct address *peer, struct bytes certificate,
                                          struct bytes binding);
/* From a record, in which the address is the 16 bytes of an IP or empty. NULL if all are empty. */
struct bk_credentials *bk_credentials_restore(struct bytes ip, struct bytes certificate,
                                              struct bytes binding);

/* These accept NULL, and then give no bytes. */
struct bytes bk_credentials_ip(const struct bk_credentials *credentials);
struct bytes bk_credentials_certificate(const struct bk_credentials *credentials);
struct bytes bk_credentials_binding(const struct bk_credentials *credentials);

/* Why such a client would be refused now, or REASON_NONE: its user is deleted or disabled, it is
 * banned, or its certificate is revoked. credentials may be NULL. */
enum reason bk_credentials_refusal(const struct bk_base *base, const struct bk_account *owner,
                                   struct bytes client_id,
                                   const struct bk_credentials *credentials);

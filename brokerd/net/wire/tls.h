/* One TLS session, without I/O: it is given what arrived, and appends what is to be sent to a
 * buffer called wire. Any one thread at a time. */
#pragma once

#include <openssl/ssl.h>

#include "brokerd/net/wire/parse.h"
#include "common/base/buf.h"

struct bk_tls;

/* Both return NULL if OpenSSL cannot make a session. */
struct bk_tls *bk_tls_accept(SSL_CTX *context);
struct bk_tls *bk_tls_connect(SSL_CTX *context, const char *host);
void bk_tls_free(struct bk_tls *tls); /* accepts NULL */

/* Takes what the handshake needs off *in. This is the slow part: it signs and verifies. */
enum bk_parse bk_tls_handshake(struct bk_tls *tls, struct bytes *in, struct buf *wire,
                               struct bk_ending *ending);
/* Takes all of in, and appends the records that it completes to plain. */
void bk_tls_decrypt(struct bk_tls *tls, struct bytes in, struct buf *plain, struct buf *wire,
                    struct bk_ending *ending);
/* Fills each record before it starts the next. False if the session has failed. */
bool bk_tls_encrypt(struct bk_tls *tls, struct bytes plain, struct buf *wire);
/* Appends close_notify, if the session is in a state to send it. */
void bk_tls_close_notice(struct bk_tls *tls, struct buf *wire);

/* The reason to report if the peer closes the connection at this point of the session; REASON_NONE
 * if that would be an ordinary close. */
struct bk_ending bk_tls_explain_hangup(const struct bk_tls *tls);
/* The common name of the peer's verified certificate, or empty. Borrowed from tls. */
struct bytes bk_tls_peer_name(const struct bk_tls *tls);
/* The id (common/tls/revocation.h) of a client's verified certificate, or empty. Borrowed too. */
struct bytes bk_tls_peer_id(const struct bk_tls *tls);
/* Whether a client has yet to finish its ClientHello. */
bool bk_tls_awaits_hello(const struct bk_tls *tls);

/* One login, from the CONNECT to its result. */
#pragma once

#include "brokerd/auth/chain.h"

/* The first two are those of struct bk_authenticator. With a NULL login, the attempt only probes
 * the sources. */
void *bk_attempt_begin(void *context, const struct bk_login *login, bk_login_done_fn *done,
                       void *waiter);
void bk_attempt_cancel(void *context, void *ticket);
/* The callbacks of the verifiers, and of a key set. */
void bk_attempt_called(struct bk_caller *caller, const struct bk_answer *answer);
void bk_attempt_woken(struct bk_key_waiter *waiter);

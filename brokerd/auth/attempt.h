/* One login, from the CONNECT to its result. */
#pragma once

#include "brokerd/auth/verifier.h"

/* The first two are those of struct bk_authenticator. With a NULL login, the attempt only probes
 * the source. */
void *bk_attempt_begin(void *context, const struct bk_login *login, bk_login_done_fn *done,
                       void *waiter);
void bk_attempt_cancel(void *context, void *ticket);
/* The callback of the verifiers. */
void bk_attempt_called(struct bk_caller *caller, const struct bk_answer *answer);

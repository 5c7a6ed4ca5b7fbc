/* Sends one plain-text mail through libcurl. Blocks; any thread. */
#pragma once

#include <stdatomic.h>

#include "common/base/fault.h"
#include "proto-ipc/model/mail.h"

struct adm_mail {
    const struct text_list *to;
    const char *subject; /* ASCII on one line; the product's and the machine's name are added */
    const char *body;    /* UTF-8, with CRLF */
};

enum adm_mail_outcome { ADM_MAIL_FAILED, ADM_MAIL_SENT_TO_SOME, ADM_MAIL_SENT };

/* Gives up soon after *cancel is set. Unless all got the mail, fault says why, and who was refused.
 */
enum adm_mail_outcome adm_mail_send(const struct smtp_settings *smtp, const struct adm_mail *mail,
                                    atomic_bool *cancel, struct fault *fault);

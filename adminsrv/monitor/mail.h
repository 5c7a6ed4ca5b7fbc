/* Sends one plain-text mail through libcurl. Blocks; any thread. */
#pragma once

#include <stdatomic.h>

#include "common/fault.h"
#include "proto-ipc/model/mail.h"

struct adm_mail {
    const struct text_list *to;
    const char *subject; /* ASCII on one line; the product's and the machine's name are added */
    const char *body;    /* UTF-8, with CRLF */
};

/* Gives up soon after *cancel is set. */
bool adm_mail_send(const struct smtp_settings *smtp, const struct adm_mail *mail,
                   atomic_bool *cancel, struct fault *fault);

/* The change that makes users.json agree with a declaration. */
#pragma once

#include "adminsrv/provision/declaration.h"
#include "adminsrv/state/change.h"

/* What happens to an entry. Released: it is no longer declared, and stays as it is. */
enum adm_fate {
    ADM_FATE_ADDED,
    ADM_FATE_CHANGED,
    ADM_FATE_DISABLED,
    ADM_FATE_DELETED,
    ADM_FATE_RESET,
    ADM_FATE_RELEASED,
    ADM_FATE_COUNT,
};

struct adm_outcome {
    size_t counts[ADM_FATE_COUNT];
    struct buf examples[ADM_FATE_COUNT]; /* the first few of each */
};

/* Describes the change, and fills the zeroed outcome. */
bool adm_apply_declaration(struct adm_change *change, const struct adm_declaration *declaration,
                           struct adm_outcome *outcome, struct fault *fault);
/* Appends "added: users a, users b and 7 more; disabled: bridges c", or nothing. */
void adm_outcome_describe(const struct adm_outcome *outcome, struct buf *out);
void adm_outcome_deinit(struct adm_outcome *outcome);

/* A change of users.json in a cluster: brokerd is handed the whole new text, and every node's
 * brokerd writes it once the log has it. For this folder only. */
#pragma once

#include "adminsrv/state/internal.h"

/* Fills an empty delta from the present document, with `changing` held. Where that is outdated,
 * *rewrite has it written anew even if the delta stays empty. */
typedef bool adm_draft_fn(struct adm_state *state, struct delta *delta, bool *rewrite,
                          void *context, struct fault *fault);

/* Blocks, and holds no lock of the document while it waits. Whenever another node's change has come
 * first, it drafts again. */
bool adm_proposal_run(struct adm_state *state, adm_draft_fn *draft, void *context,
                      struct fault *fault);
/* Records what this node knows and the document lacks: the mqttAuth of its config.json (or NULL),
 * a key for ETags, the present format. */
bool adm_proposal_settle(struct adm_state *state, struct json_object *mqtt_auth,
                         struct fault *fault);

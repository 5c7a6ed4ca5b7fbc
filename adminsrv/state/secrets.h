/* Secrets that a reply shows as a mask. Sending the mask back keeps the secret, unless it would
 * then go to another address than the one that it was entered for. */
#pragma once

#include "adminsrv/state/state.h"
#include "proto-ipc/model/section.h"

/* Keys of one kind of object. Each list ends with NULL. */
struct adm_secrets {
    const struct schema *schema;
    const char *const *keys;
    const char *const *address; /* those that say where the secrets go, the host first */
};

extern const struct adm_secrets adm_smtp_secrets;
extern const struct adm_secrets adm_bridge_secrets;

/* Masks, in place, the secrets that are set. */
void adm_secrets_mask(const struct adm_secrets *secrets, struct json_object *object);
/* A copy of stored (NULL for a new object) with patch merged into it; the caller owns it. secrets
 * may be NULL. */
struct json_object *adm_secrets_patch(const struct adm_secrets *secrets, struct json_object *stored,
                                      struct json_object *patch, struct fault *fault);

/* The model of settings.KEY after the patch {KEY: {...}}, which may leave it out. */
const void *adm_settings_patch(enum section section, const void *stored, struct json_object *patch,
                               struct fault *fault);
/* The saved settings with patch ({smtp, alerts}) laid over them as PATCH would, but not saved.
 * On success the caller releases both. */
bool adm_state_try_mail(struct adm_state *state, struct json_object *patch,
                        const struct smtp_settings **smtp, const struct alert_settings **alerts,
                        struct fault *fault);

/* Describes a change to users.json, which transaction.h then makes. */
#pragma once

#include "proto-ipc/document/delta.h"

struct adm_change {
    const struct document *before;
    struct delta delta;
    uint64_t last_user_id;
    bool dry_run;    /* an edit sets it to have nothing changed after all */
    bool provisions; /* an edit sets it to pass guard.h */
};

/* The section as it was stored before the change. The caller owns it. */
struct json_object *adm_change_json(const struct adm_change *change, enum section section);
/* Replaces a section with json, which is borrowed; name is as for section_read(). */
bool adm_change_set(struct adm_change *change, enum section section, struct json_object *json,
                    const char *name, struct fault *fault);
/* The same for a model, to which it takes a reference. Returns whether that changes anything. */
bool adm_change_set_model(struct adm_change *change, enum section section, const void *model);
/* The section's model as it will be after the change; borrowed. */
const void *adm_change_section(const struct adm_change *change, enum section section);

enum adm_effect { ADM_ADDED, ADM_CHANGED, ADM_REMOVED, ADM_UNCHANGED, ADM_EFFECT_COUNT };

/* A change names each user at most once. The id in fields is ignored: a user that exists keeps
 * its own, and a new one gets one that has never been used. */
enum adm_effect adm_change_put_user(struct adm_change *change, const struct user *fields);
void adm_change_remove_user(struct adm_change *change, const struct user *user);

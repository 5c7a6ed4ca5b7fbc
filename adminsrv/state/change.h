/* Reading and changing users.json. Any thread; changes take turns, and never hold up readers. */
#pragma once

#include "adminsrv/state/state.h"
#include "proto-ipc/document/delta.h"

/* The document stands still between these two. Do nothing slow meanwhile. */
const struct document *adm_state_lock(struct adm_state *state);
void adm_state_unlock(struct adm_state *state);
/* The caller releases the first with model_unref(), and owns the second, which is the section as it
 * is stored. */
const void *adm_state_section(struct adm_state *state, enum section section);
struct json_object *adm_state_section_json(struct adm_state *state, enum section section);

struct adm_change {
    const struct document *before;
    struct delta delta;
    uint64_t last_user_id;
    bool dry_run; /* an edit sets it to have nothing changed after all */
};

/* Describes a change with the functions below. Other changes wait meanwhile. */
typedef bool adm_edit_fn(struct adm_change *change, void *context, struct fault *fault);

/* Blocks. On success the change is on disk and, if brokerd is up, in force; on failure nothing has
 * changed. */
bool adm_state_change(struct adm_state *state, adm_edit_fn *edit, void *context,
                      struct fault *fault);

/* Has brokerd try an authentication source: "auth.test", as adm_state_call() would send it. */
struct json_object *adm_state_test_source(struct adm_state *state, struct json_object *args,
                                          struct fault *fault);
/* Fails unless brokerd is up and the source passes that test. */
bool adm_state_check_source(struct adm_state *state, const struct auth_section *auth,
                            struct fault *fault);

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

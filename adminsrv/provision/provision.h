/* Applies the provision files at the start, and again whenever they change. */
#pragma once

#include "adminsrv/base/app.h"
#include "common/base/fault.h"

struct adm_provision;

/* Blocks until the first application is over. One that fails is raised as a problem; only a secret
 * that is unset makes this fail. *provision is NULL then, and where `provision` is off. */
bool adm_provision_start(struct adm_app *app, struct adm_provision **provision,
                         struct fault *fault);
void adm_provision_stop(struct adm_provision *provision); /* accepts NULL */

/* For -check: whether the files would be applied to the users.json that is there. Writes nothing.
 */
bool adm_provision_check(const struct config *config, struct fault *fault);
